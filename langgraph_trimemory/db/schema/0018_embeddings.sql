-- The models behind `embeddings=`. One is known again by its name, and by the vector that it gives a fixed sentence.
CREATE TABLE trimemory_embedding_models (
    id {serial},
    name TEXT NOT NULL,
    sample {blob} NOT NULL  -- that vector, in little-endian float32
);

-- The vectors of each message, section of a document and note: a cache, safe to empty.
CREATE TABLE trimemory_embeddings (
    id {serial},
    item BIGINT NOT NULL,   -- agent_memory_messages.id, or minus trimemory_notes.id
    user_id {key},          -- NULL while its thread has no owner
    session_id {key},       -- NULL for a note
    model BIGINT NOT NULL,  -- trimemory_embedding_models.id
    type TEXT NOT NULL,     -- the serializer's tag for data
    data {blob} NOT NULL,
    UNIQUE (item, model)
);
CREATE INDEX trimemory_embeddings_by_user ON trimemory_embeddings (user_id, model, id);
CREATE INDEX trimemory_embeddings_by_session ON trimemory_embeddings (session_id);
