-- The host's sub-agent or thread that made the call.
ALTER TABLE calls ADD COLUMN agent TEXT;
