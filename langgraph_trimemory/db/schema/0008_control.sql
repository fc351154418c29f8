ALTER TABLE agent_memory_messages ADD COLUMN scope TEXT;     -- NULL for the unscoped
ALTER TABLE agent_memory_messages ADD COLUMN answers BIGINT;  -- of a reply that came after later messages: its question
CREATE INDEX agent_memory_messages_scoped ON agent_memory_messages (user_id, scope) WHERE scope IS NOT NULL;

-- What was removed from each thread, so that it is known when a client sends it again. A row for each removal.
CREATE TABLE trimemory_tombstones (
    id {serial},
    session_id {key} NOT NULL,
    user_id {key},
    reason TEXT NOT NULL,
    data TEXT NOT NULL  -- JSON, sealed by an encrypting serializer: each message's hash, id and row, and never its text
);
CREATE INDEX trimemory_tombstones_by_session ON trimemory_tombstones (session_id, id);
CREATE INDEX trimemory_tombstones_by_user ON trimemory_tombstones (user_id, reason);
ALTER TABLE trimemory_sessions ADD COLUMN removals BIGINT;  -- random, and new after each. NULL if there was none

-- The calls of the memory's own tools that repeat a message or a note, and must go when that does.
CREATE TABLE trimemory_tool_calls (
    user_id {key} NOT NULL,
    source {key} NOT NULL,  -- the id of a hit or of a note
    session_id {key} NOT NULL,
    call_id {key} NOT NULL,
    PRIMARY KEY (user_id, source, session_id, call_id)
);

-- Work on the whole database that no transaction can hold: a scrub that is due, or an upgrade that is done.
CREATE TABLE trimemory_chores (name TEXT PRIMARY KEY);

-- For expiry: a condition that holds while a row is in use, and the column with its date. NULL if rows never expire.
ALTER TABLE trimemory_user_tables ADD COLUMN open_when TEXT;
ALTER TABLE trimemory_user_tables ADD COLUMN dated_by TEXT;
UPDATE trimemory_user_tables SET open_when = 'status <> ''done'' OR notice IS NOT NULL', dated_by = 'opened_at'
WHERE table_name = 'trimemory_cases';

-- The columns that hold a user's words, with commas between. An encrypting serializer covers them.
ALTER TABLE trimemory_user_tables ADD COLUMN sealed TEXT;
UPDATE trimemory_user_tables SET sealed = 'record, notice' WHERE table_name = 'trimemory_cases';
