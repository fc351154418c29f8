-- What is decided of a message as it is logged. An older row has NULL, since its message may be encrypted: the same is
-- then decided whenever the row is read.
ALTER TABLE agent_memory_messages ADD COLUMN author TEXT;        -- user, speaker, template, application, assistant or tool
ALTER TABLE agent_memory_messages ADD COLUMN visibility TEXT;    -- recallable, or thread if it is only a part of that
ALTER TABLE agent_memory_messages ADD COLUMN deleted INTEGER;    -- 1 if only a placeholder is left
ALTER TABLE agent_memory_messages ADD COLUMN derived_from TEXT;  -- the ids that a reply's prompt quoted, with spaces between
