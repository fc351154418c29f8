-- The latest changes to each namespace's vectors, from which a process brings its cache up to date.
CREATE TABLE trimemory_vector_changes (
    namespace {key} NOT NULL,
    number BIGINT NOT NULL,        -- counts the namespace's changes
    stamp_before BIGINT NOT NULL,  -- the namespace's
    stamp_after BIGINT NOT NULL,
    ids {blob} NOT NULL,           -- MessagePack: the ids of the vectors added, then of those removed
    PRIMARY KEY (namespace, number)
) {clustered};
