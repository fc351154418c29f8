-- What was written at the same moment stands side by side in the tree, so a thread may have several live branches.
ALTER TABLE agent_memory_messages ADD COLUMN task TEXT;        -- the task of a graph that logged it, if one did
ALTER TABLE agent_memory_messages ADD COLUMN awaited_at TEXT;  -- when a call set out to answer it. NULL if that failed

-- A reply that came after later messages goes under its question. Nothing else reads or writes `answers`.
UPDATE agent_memory_messages SET parent_id = answers WHERE answers IS NOT NULL;
