-- How far each projection has read each thread.
CREATE TABLE trimemory_cursors (
    session_id {key} NOT NULL,
    projection {key} NOT NULL,
    last_id BIGINT NOT NULL,  -- agent_memory_messages.id
    PRIMARY KEY (session_id, projection)
) {clustered};
INSERT INTO trimemory_cursors SELECT session_id, 'notes', last_id FROM trimemory_note_progress;
DROP TABLE trimemory_note_progress;

-- What restoring and expiry must know of a registered table. See memory/control/user_tables.py.
ALTER TABLE trimemory_user_tables ADD COLUMN log_column TEXT;
ALTER TABLE trimemory_user_tables ADD COLUMN defaults TEXT;
ALTER TABLE trimemory_user_tables ADD COLUMN state_key TEXT;
UPDATE trimemory_user_tables SET log_column = 'reply_id' WHERE table_name = 'trimemory_answered';
UPDATE trimemory_user_tables SET state_key = 'open' WHERE table_name = 'trimemory_cases';
-- Release 0.1.0 exported no key, and had one refund for each order.
UPDATE trimemory_user_tables SET defaults = '{"idempotency_key": "restored:$order_id"}'
    WHERE table_name = 'trimemory_refunds';

-- The runs that used tools. Each refers to rows of the log, and holds none of their text.
CREATE TABLE trimemory_runs (
    end_id BIGINT PRIMARY KEY,  -- agent_memory_messages.id of the message that ended it
    session_id {key} NOT NULL,
    user_id {key},              -- NULL while its thread has no owner
    outline TEXT                -- JSON, sealed by an encrypting serializer. NULL once its episode is deleted
);
CREATE INDEX trimemory_runs_by_user ON trimemory_runs (user_id, end_id);
CREATE INDEX trimemory_runs_by_session ON trimemory_runs (session_id);
