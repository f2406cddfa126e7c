-- Dates outside the range of `datetime`.
UPDATE episodes SET published = NULL, item = json_set(item, '$.published', NULL)
WHERE published NOT BETWEEN -62135510400 AND 253402214400;

-- Templates lack the block tags, so the next poll must rewrite them.
UPDATE feeds SET digest = '';

ALTER TABLE feeds ADD COLUMN retry_after_seconds REAL NOT NULL DEFAULT 0;
