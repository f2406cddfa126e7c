-- When a poll discovered the episode, while it is omitted from served feeds. NULL once it is released.
ALTER TABLE episodes ADD COLUMN held_since REAL;
CREATE INDEX episodes_held ON episodes (feed_id, published) WHERE held_since NOT NULL;

-- Apps forget the played state of an episode that leaves a feed.
CREATE TRIGGER ready_only_enabled AFTER UPDATE OF options ON feeds
WHEN json_extract(new.options, '$.ready_only') AND NOT json_extract(old.options, '$.ready_only') BEGIN
    UPDATE episodes SET shown = 1 WHERE feed_id = new.id AND held_since IS NULL;
END;
