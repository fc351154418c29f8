-- What a person wrote to the customer, until the customer has heard it.
ALTER TABLE trimemory_cases ADD COLUMN unread TEXT;

-- The money that each case set aside before it called the shop. Two cases for one payment share its key.
CREATE TABLE trimemory_payments (
    case_id TEXT PRIMARY KEY,
    user_id TEXT NOT NULL,
    order_id TEXT NOT NULL,
    idempotency_key TEXT NOT NULL,
    amount TEXT NOT NULL,
    items TEXT NOT NULL,  -- JSON: how many of each line item, by its id
    refund_id TEXT        -- NULL until the shop has answered
);
CREATE INDEX trimemory_payments_user ON trimemory_payments (user_id);

-- An order of the local shop may have several refunds and invoices. SQLite cannot change a primary key in place.
ALTER TABLE trimemory_refunds RENAME TO trimemory_refunds_before;
CREATE TABLE trimemory_refunds (
    order_id TEXT NOT NULL,
    user_id TEXT NOT NULL,
    idempotency_key TEXT NOT NULL UNIQUE,
    amount TEXT NOT NULL,
    paid_at TEXT NOT NULL,
    number BIGINT NOT NULL DEFAULT 1,  -- among the order's refunds
    PRIMARY KEY (order_id, number)
);
INSERT INTO trimemory_refunds SELECT order_id, user_id, idempotency_key, amount, paid_at, 1 FROM trimemory_refunds_before;
DROP TABLE trimemory_refunds_before;
CREATE INDEX trimemory_refunds_user ON trimemory_refunds (user_id);

ALTER TABLE trimemory_invoices RENAME TO trimemory_invoices_before;
CREATE TABLE trimemory_invoices (
    order_id TEXT NOT NULL,
    user_id TEXT NOT NULL,
    number BIGINT PRIMARY KEY,
    issued_at TEXT NOT NULL,
    billing TEXT,           -- JSON: the BillingDetails. NULL once the customer is forgotten
    replaces BIGINT UNIQUE  -- the number of the invoice that this one corrects
);
INSERT INTO trimemory_invoices SELECT order_id, user_id, number, issued_at, billing, NULL FROM trimemory_invoices_before;
DROP TABLE trimemory_invoices_before;
CREATE INDEX trimemory_invoices_user ON trimemory_invoices (user_id);

INSERT INTO trimemory_user_tables (table_name, user_column, exported)
    VALUES ('trimemory_payments', 'user_id', 'case_id, order_id, idempotency_key, amount, items, refund_id');
UPDATE trimemory_user_tables
    SET exported = 'case_id, status, record, notice, opened_at, unread', sealed = 'record, notice, unread'
    WHERE table_name = 'trimemory_cases';
UPDATE trimemory_user_tables SET exported = 'thread_id, message_id, reply_id' WHERE table_name = 'trimemory_answered';
UPDATE trimemory_user_tables SET exported = 'order_id, amount, paid_at, idempotency_key, number'
    WHERE table_name = 'trimemory_refunds';
UPDATE trimemory_user_tables SET exported = 'order_id, number, issued_at, billing, replaces', sealed = 'billing'
    WHERE table_name = 'trimemory_invoices';
