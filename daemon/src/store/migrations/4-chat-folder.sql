-- Where a chat's first turn was asked. Chats from before this have none until their next turn.
ALTER TABLE chats ADD COLUMN folder TEXT;
