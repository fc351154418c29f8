-- Amounts are decimal strings and times are ISO 8601, so that both databases give back exactly what was stored.

-- Cases that outlive a conversation: those that wait for a person, and confirmed ones that a failure cut short.
CREATE TABLE trimemory_cases (
    case_id TEXT PRIMARY KEY,
    user_id TEXT NOT NULL,
    status TEXT NOT NULL,  -- waiting, unfinished or done
    record TEXT NOT NULL,  -- JSON: the fields of support.record.Record
    notice TEXT,           -- the outcome, until the customer has heard it
    opened_at TEXT NOT NULL
);
CREATE INDEX trimemory_cases_user ON trimemory_cases (user_id);
CREATE INDEX trimemory_cases_status ON trimemory_cases (status);

-- The messages that were answered under an id of the caller's.
CREATE TABLE trimemory_answered (
    thread_id TEXT NOT NULL,
    message_id TEXT NOT NULL,
    user_id TEXT NOT NULL,
    reply_id BIGINT NOT NULL,  -- agent_memory_messages.id
    PRIMARY KEY (thread_id, message_id)
);
CREATE INDEX trimemory_answered_user ON trimemory_answered (user_id);

-- The local shop.
CREATE TABLE trimemory_orders (
    order_id TEXT PRIMARY KEY,
    user_id TEXT NOT NULL,
    record TEXT NOT NULL  -- JSON: an Order
);
CREATE INDEX trimemory_orders_user ON trimemory_orders (user_id);

CREATE TABLE trimemory_refunds (
    order_id TEXT PRIMARY KEY,
    user_id TEXT NOT NULL,
    idempotency_key TEXT NOT NULL UNIQUE,
    amount TEXT NOT NULL,
    paid_at TEXT NOT NULL
);
CREATE INDEX trimemory_refunds_user ON trimemory_refunds (user_id);

CREATE TABLE trimemory_invoices (
    order_id TEXT PRIMARY KEY,
    user_id TEXT NOT NULL,
    number BIGINT NOT NULL UNIQUE,
    issued_at TEXT NOT NULL,
    billing TEXT  -- JSON: the BillingDetails; NULL once the customer is forgotten
);
CREATE INDEX trimemory_invoices_user ON trimemory_invoices (user_id);

INSERT INTO trimemory_user_tables (table_name, user_column, exported, blanked, kept_because) VALUES
    ('trimemory_cases', 'user_id', 'case_id, status, record, notice, opened_at', NULL, NULL),
    ('trimemory_answered', 'user_id', 'thread_id, message_id', NULL, NULL),
    ('trimemory_orders', 'user_id', 'order_id, record', NULL, 'Orders are payment records, kept for the accounts.'),
    ('trimemory_refunds', 'user_id', 'order_id, amount, paid_at', NULL,
     'Refunds are payment records, kept for the accounts and so that no order is paid twice.'),
    ('trimemory_invoices', 'user_id', 'order_id, number, issued_at, billing', 'billing',
     'Invoice numbers are payment records, kept so that the sequence has no gap. The billing details are erased.');
