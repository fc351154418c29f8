-- Sentences that will matter again: found in a message, or added by the application.
CREATE TABLE trimemory_notes (
    id {serial},
    user_id {key},          -- NULL while its thread has no owner
    session_id {key},       -- NULL for a note that the application added, as are the next two
    entry_id BIGINT,        -- agent_memory_messages.id
    start BIGINT,           -- where it stands in that message's text
    stamp BIGINT NOT NULL,  -- random, and new after each change
    type TEXT NOT NULL,     -- the serializer's tag for data
    data {blob} NOT NULL,   -- the text, kind, scope, date and vector
    UNIQUE (entry_id, start)
);
CREATE INDEX trimemory_notes_by_user ON trimemory_notes (user_id, stamp);
CREATE INDEX trimemory_notes_by_session ON trimemory_notes (session_id, stamp);

-- How far each thread has been read for notes.
CREATE TABLE trimemory_note_progress (
    session_id {key} PRIMARY KEY,
    user_id {key},
    last_id BIGINT NOT NULL  -- agent_memory_messages.id
);
CREATE INDEX trimemory_note_progress_by_user ON trimemory_note_progress (user_id);
