-- Identifies the corrected audio in another download. `sha256` is NULL for a correction to an incomplete download.
ALTER TABLE corrections ADD COLUMN audio_digest TEXT; -- JSON

-- Without foreign keys, the time saved outlasts a removed feed or listener.
CREATE TEMP TABLE previous_savings AS SELECT * FROM savings;
DROP TABLE savings;
CREATE TABLE savings ( -- The seconds cut from each listener's last served edition.
    episode_id TEXT NOT NULL,
    listener_id TEXT NOT NULL,
    seconds REAL NOT NULL,
    PRIMARY KEY (episode_id, listener_id)
) WITHOUT ROWID;
INSERT INTO savings SELECT * FROM previous_savings;
DROP TABLE previous_savings;
