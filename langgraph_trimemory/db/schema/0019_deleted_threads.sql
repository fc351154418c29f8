-- The threads that each user has deleted. A deletion gives its user a new token, and keeps the old one here. So a call
-- that still holds an old token can tell which threads have gone since it began.
CREATE TABLE trimemory_deleted_threads (
    id {serial},
    user_id {key} NOT NULL,
    session_id {key} NOT NULL,
    token {key} NOT NULL
);
CREATE INDEX trimemory_deleted_threads_by_user ON trimemory_deleted_threads (user_id, session_id);
