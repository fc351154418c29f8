-- The store. A namespace is its labels, each followed by a dot. Times are microseconds since 1970, in UTC.
CREATE TABLE trimemory_namespaces (
    namespace {key} PRIMARY KEY,   -- a writer locks this row first
    stamp BIGINT NOT NULL          -- random, and new whenever a vector is added
) {clustered};

CREATE TABLE trimemory_store (
    namespace {key} NOT NULL,
    key {key} NOT NULL,
    created_at BIGINT NOT NULL,
    updated_at BIGINT NOT NULL,
    expires_at BIGINT,
    ttl BIGINT,                    -- microseconds
    terms TEXT,                    -- keywords, each between spaces. NULL if the item is not indexed
    value TEXT NOT NULL,           -- JSON with NaN and Infinity, which JSONB would reject
    PRIMARY KEY (namespace, key)
);
CREATE INDEX trimemory_store_by_time ON trimemory_store (namespace, updated_at DESC, key);
CREATE INDEX trimemory_store_by_expiry ON trimemory_store (expires_at) WHERE expires_at IS NOT NULL;

CREATE TABLE trimemory_vectors (
    namespace {key} NOT NULL,
    key {key} NOT NULL,
    id BIGINT NOT NULL,            -- random, so that not even a rollback gives two vectors one id
    vector {blob} NOT NULL,        -- little-endian float32, of unit length
    PRIMARY KEY (namespace, key, id)
);
CREATE INDEX trimemory_vectors_by_id ON trimemory_vectors (id);
