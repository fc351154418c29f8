-- Everyone of whom something is remembered. Erasure deletes the row, so a later one has another token.
CREATE TABLE trimemory_users (
    user_id {key} PRIMARY KEY,
    token TEXT NOT NULL
);

-- One row for each thread: its owner, and where its log ends.
CREATE TABLE trimemory_sessions (
    session_id {key} PRIMARY KEY,
    user_id {key},             -- NULL until a call names a user
    tip BIGINT,                -- the newest message of the live branch
    epoch TEXT NOT NULL,       -- changes whenever the live branch does anything but grow
    created_at TEXT NOT NULL,  -- ISO 8601 in UTC, as is every time in this file
    updated_at TEXT NOT NULL
);
CREATE INDEX trimemory_sessions_by_user ON trimemory_sessions (user_id);

CREATE TABLE agent_memory_messages (
    id {serial},
    session_id {key} NOT NULL,
    user_id {key},
    run_id TEXT,
    turn BIGINT,
    message {json} NOT NULL,
    metadata {json},
    created_at TEXT NOT NULL,
    parent_id BIGINT,       -- the message before this one
    live INTEGER NOT NULL,  -- 0 on an abandoned fork
    batch TEXT NOT NULL     -- shared by the rows that were written together
);
CREATE INDEX agent_memory_messages_by_session ON agent_memory_messages (session_id, id);

CREATE TABLE agent_memory_errors (
    id {serial},
    session_id {key} NOT NULL,
    user_id {key},
    run_id TEXT,
    error {json} NOT NULL,
    messages {json} NOT NULL,
    created_at TEXT NOT NULL
);
CREATE INDEX agent_memory_errors_by_session ON agent_memory_errors (session_id, id);

CREATE TABLE trimemory_policies (
    doc_id {key} PRIMARY KEY,
    document TEXT NOT NULL  -- JSON
);

-- At most one row.
CREATE TABLE trimemory_policy_state (
    revision TEXT NOT NULL,    -- changes with every write to the policies
    authorities TEXT NOT NULL  -- a JSON list, highest first
);

-- Other tables that hold something of a user's, so that export and erasure cover them.
CREATE TABLE trimemory_user_tables (
    table_name TEXT PRIMARY KEY,
    user_column TEXT NOT NULL,
    exported TEXT NOT NULL,  -- column names, with commas between
    blanked TEXT,            -- the column that erasure sets to NULL in a row that it keeps
    kept_because TEXT        -- NULL if erasure deletes the rows
);
