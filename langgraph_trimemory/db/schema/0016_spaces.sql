-- A space owns threads and records as a user does, under an id that no user can have.
CREATE TABLE trimemory_members (
    space {key} NOT NULL,
    user_id {key} NOT NULL,
    PRIMARY KEY (user_id, space)
);
CREATE INDEX trimemory_members_by_space ON trimemory_members (space);

-- In a shared thread: the member who wrote the message, or whose turn it answers.
ALTER TABLE agent_memory_messages ADD COLUMN member {key};
CREATE INDEX agent_memory_messages_by_member ON agent_memory_messages (member) WHERE member IS NOT NULL;

-- What a space loses must also leave the searches in its members' own threads.
CREATE INDEX trimemory_tool_calls_by_source ON trimemory_tool_calls (source);
