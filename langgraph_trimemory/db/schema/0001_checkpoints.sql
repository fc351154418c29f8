-- The checkpointer. docs/storage.md describes the bytes in `data`, `body` and `layout`.
CREATE TABLE trimemory_threads (
    thread {serial},               -- stands for thread_id in the tables below
    thread_id {key} NOT NULL UNIQUE,
    stamp BIGINT NOT NULL,         -- random, and new after each change
    secret {blob} NOT NULL         -- keys the digests, and is itself serialized
);

CREATE TABLE trimemory_items (
    thread BIGINT NOT NULL,
    number BIGINT NOT NULL,
    digest {blob} NOT NULL,
    data {blob} NOT NULL,
    PRIMARY KEY (thread, number)
);
CREATE UNIQUE INDEX trimemory_items_by_digest ON trimemory_items (thread, digest);

CREATE TABLE trimemory_checkpoints (
    thread BIGINT NOT NULL,
    checkpoint_ns {key} NOT NULL,
    checkpoint_id {key} NOT NULL,
    parent_id {key},
    run_id {key},
    layout {blob} NOT NULL,
    body {blob},                   -- NULL once deleted, while a descendant's DeltaChannel needs the row
    PRIMARY KEY (thread, checkpoint_ns, checkpoint_id)
) {clustered};
CREATE INDEX trimemory_checkpoints_by_run ON trimemory_checkpoints (run_id) WHERE run_id IS NOT NULL;

CREATE TABLE trimemory_writes (
    thread BIGINT NOT NULL,
    checkpoint_ns {key} NOT NULL,
    checkpoint_id {key} NOT NULL,
    task_id {key} NOT NULL,
    idx INTEGER NOT NULL,
    task_path TEXT NOT NULL,
    channel TEXT NOT NULL,
    layout {blob} NOT NULL,
    PRIMARY KEY (thread, checkpoint_ns, checkpoint_id, task_id, idx)
) {clustered};
