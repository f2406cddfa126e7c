-- `author_id` is NULL for the operator. A correction that is not `shared` applies only to its author.
ALTER TABLE corrections ADD COLUMN author_id TEXT REFERENCES listeners ON DELETE SET NULL;
ALTER TABLE corrections ADD COLUMN shared INTEGER NOT NULL DEFAULT 1;

CREATE TRIGGER remove_private_corrections BEFORE DELETE ON listeners BEGIN
    DELETE FROM corrections WHERE author_id = old.id AND NOT shared;
END;

-- These were built when a move exempted an ad from the kind filter.
DELETE FROM editions WHERE NOT served AND episode_id IN (SELECT episode_id FROM corrections WHERE action = 'move');
