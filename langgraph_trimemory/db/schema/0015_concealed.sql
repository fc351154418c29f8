-- The parts of a message's text that no prompt quotes: a sentence whose note was corrected, or a reply's echo of one
-- that was corrected or deleted. Where each starts and stops, with spaces between.
ALTER TABLE agent_memory_messages ADD COLUMN concealed TEXT;
