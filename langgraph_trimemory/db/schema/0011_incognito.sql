-- What was said incognito is known again by a keyed fingerprint. Its text is never stored.
-- A key is a user's. With no user it is a thread's, until someone claims that thread.
CREATE TABLE trimemory_incognito_keys (
    key_id {key} PRIMARY KEY,
    user_id {key},
    session_id {key},
    secret TEXT NOT NULL  -- random, in hexadecimal; sealed by an encrypting serializer
);
CREATE INDEX trimemory_incognito_keys_by_user ON trimemory_incognito_keys (user_id);
CREATE INDEX trimemory_incognito_keys_by_session ON trimemory_incognito_keys (session_id);

CREATE TABLE trimemory_incognito_fingerprints (
    fingerprint {key} PRIMARY KEY,
    key_id {key} NOT NULL,
    user_id {key}
);
CREATE INDEX trimemory_incognito_fingerprints_by_user ON trimemory_incognito_fingerprints (user_id);

INSERT INTO trimemory_user_tables (table_name, user_column, exported, sealed) VALUES
    ('trimemory_incognito_keys', 'user_id', 'key_id, secret', 'secret'),
    ('trimemory_incognito_fingerprints', 'user_id', 'fingerprint, key_id', NULL);
