ALTER TABLE pins RENAME TO editions;
ALTER TABLE editions RENAME COLUMN recipe TO settings_key;
ALTER TABLE editions RENAME COLUMN timing TO time_mapping;
ALTER TABLE wishes RENAME TO edition_preferences;
ALTER TABLE reports RENAME TO evidence_batches;
ALTER TABLE evidence_batches RENAME COLUMN prints TO fingerprint;
ALTER TABLE airings RENAME COLUMN recipe TO settings_key;
ALTER TABLE recordings RENAME COLUMN heard_at TO matched_at;
ALTER TABLE recording_words RENAME TO recording_fingerprints;
ALTER TABLE recording_fingerprints RENAME COLUMN words TO fingerprint;
ALTER TABLE recalls RENAME TO recording_matches;

UPDATE editions SET settings_key = convert_settings_key(settings_key) WHERE settings_key != '';
UPDATE editions SET time_mapping = convert_time_mapping(time_mapping) WHERE time_mapping NOT NULL;
UPDATE evidence_batches SET body = convert_batch(body);

-- A poll may cancel a prefetch, but never an explicit request. Schema 1 did not record which one a row was.
DROP INDEX episodes_wanted;
DROP TRIGGER episode_changed;
ALTER TABLE episodes RENAME COLUMN wanted TO explicitly_requested;
ALTER TABLE episodes ADD COLUMN prefetch_requested INTEGER NOT NULL DEFAULT 0;
ALTER TABLE episodes ADD COLUMN analysis_requested INTEGER AS (explicitly_requested OR prefetch_requested);
CREATE INDEX episodes_requested ON episodes (published) WHERE analysis_requested;
CREATE TRIGGER episode_changed AFTER UPDATE OF explicitly_requested, prefetch_requested, shown, error ON episodes
WHEN (old.explicitly_requested, old.prefetch_requested, old.shown, old.error)
    IS NOT (new.explicitly_requested, new.prefetch_requested, new.shown, new.error) BEGIN
    UPDATE feeds SET changes = changes + 1 WHERE id = new.feed_id;
END;
