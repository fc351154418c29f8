-- The encoder's output for each logged message: a cache of the session log, safe to drop.
CREATE TABLE trimemory_chunks (
    session_id TEXT NOT NULL,
    encoder TEXT NOT NULL,
    entry_id BIGINT NOT NULL,  -- agent_memory_messages.id
    type TEXT NOT NULL,        -- the serializer's tag for data
    data {blob} NOT NULL,
    PRIMARY KEY (session_id, encoder, entry_id)
);
