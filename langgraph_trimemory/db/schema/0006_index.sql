-- The search index of each archive: a cache of the session log, safe to drop.
-- An archive is "user:" and a user's id, or "thread:" and the id of a thread that is searched alone.
CREATE TABLE trimemory_indexes (
    archive {key} NOT NULL,
    name {key} NOT NULL,     -- the encoder, the gate, the capacity and the format
    revision TEXT NOT NULL,  -- random, and new after each change
    type TEXT NOT NULL,      -- the serializer's tag for manifest
    manifest {blob} NOT NULL,
    PRIMARY KEY (archive, name)
);

CREATE TABLE trimemory_segments (
    archive {key} NOT NULL,
    name {key} NOT NULL,
    segment {key} NOT NULL,  -- random, so that one id always means the same bytes
    type TEXT NOT NULL,
    data {blob} NOT NULL,
    PRIMARY KEY (archive, name, segment)
);

CREATE INDEX trimemory_chunks_by_entry ON trimemory_chunks (entry_id);
CREATE INDEX agent_memory_messages_abandoned ON agent_memory_messages (session_id, live, id) WHERE live = 0;
