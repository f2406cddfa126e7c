CREATE TABLE feeds (
    id TEXT PRIMARY KEY,
    url TEXT NOT NULL,
    former_urls TEXT NOT NULL, -- JSON. Their credentials stay secret too.
    title TEXT NOT NULL,
    author TEXT NOT NULL,
    cover_url TEXT NOT NULL,
    options TEXT NOT NULL, -- JSON
    digest TEXT NOT NULL, -- Of the document.
    etag TEXT,
    last_modified TEXT,
    checked_at REAL NOT NULL,
    failures INTEGER NOT NULL,
    error TEXT,
    changes INTEGER NOT NULL -- Counted by the triggers below.
);

CREATE TABLE templates ( -- The last good copy of each feed, with slots for a listener's values.
    feed_id TEXT PRIMARY KEY REFERENCES feeds ON DELETE CASCADE,
    head BLOB NOT NULL,
    tail BLOB NOT NULL,
    secrets TEXT NOT NULL, -- JSON
    public_cover TEXT NOT NULL
);

CREATE TABLE bodies ( -- The items of each template.
    feed_id TEXT NOT NULL REFERENCES feeds ON DELETE CASCADE,
    position INTEGER NOT NULL,
    xml BLOB NOT NULL,
    extras TEXT NOT NULL, -- JSON
    PRIMARY KEY (feed_id, position)
);

CREATE TABLE listeners (
    id TEXT PRIMARY KEY,
    name TEXT NOT NULL UNIQUE,
    token TEXT NOT NULL UNIQUE,
    kinds TEXT -- JSON; NULL follows each feed.
);

CREATE TABLE subscriptions (
    token TEXT PRIMARY KEY,
    feed_id TEXT NOT NULL REFERENCES feeds ON DELETE CASCADE,
    listener_id TEXT NOT NULL REFERENCES listeners ON DELETE CASCADE,
    UNIQUE (feed_id, listener_id)
);
CREATE INDEX subscriptions_of_listener ON subscriptions (listener_id);

CREATE TABLE episodes (
    id TEXT PRIMARY KEY,
    feed_id TEXT NOT NULL REFERENCES feeds ON DELETE CASCADE,
    guid TEXT NOT NULL, -- As apps see it.
    position INTEGER, -- Among the document's items; NULL once it has left the feed.
    published REAL,
    video INTEGER NOT NULL,
    wanted INTEGER NOT NULL DEFAULT 0, -- To be analysed whether or not anyone is listening.
    shown INTEGER NOT NULL DEFAULT 0, -- Listed by a feed that lists only ready episodes, and so for good.
    error TEXT, -- Why the last download or analysis failed.
    failures INTEGER NOT NULL DEFAULT 0, -- In a row.
    failing_since REAL,
    retry_at REAL NOT NULL DEFAULT 0,
    chapters TEXT NOT NULL DEFAULT '[]', -- JSON: the feed's, at the last download.
    item TEXT NOT NULL -- JSON: as the publisher last listed it.
);
CREATE INDEX episodes_of_feed ON episodes (feed_id, position);
CREATE INDEX episodes_newest ON episodes (feed_id, published DESC, position) WHERE position NOT NULL;
CREATE INDEX episodes_failed ON episodes (published) WHERE error NOT NULL;
CREATE INDEX episodes_wanted ON episodes (published) WHERE wanted;

CREATE TABLE originals (
    id TEXT PRIMARY KEY,
    episode_id TEXT NOT NULL UNIQUE REFERENCES episodes ON DELETE CASCADE,
    state TEXT NOT NULL CHECK (state IN ('downloading', 'waiting', 'ready', 'failed')),
    attempts INTEGER NOT NULL DEFAULT 0,
    used_at REAL NOT NULL DEFAULT (strftime('%s')), -- When it was downloaded, or last played.
    played INTEGER NOT NULL DEFAULT 0,
    sha256 TEXT,
    markers TEXT NOT NULL DEFAULT '[]' -- JSON: the host's and the publisher's, as far as they held.
);
CREATE INDEX originals_by_state ON originals (state);

CREATE TABLE reports (
    id INTEGER PRIMARY KEY,
    original_id TEXT NOT NULL REFERENCES originals ON DELETE CASCADE,
    mode TEXT NOT NULL,
    body TEXT NOT NULL, -- JSON, without the prints.
    first_tick INTEGER,
    prints BLOB
);
CREATE INDEX reports_of_original ON reports (original_id, mode);

CREATE TABLE airings ( -- Each analysed episode's named ads, for reports. They outlast its audio.
    episode_id TEXT PRIMARY KEY REFERENCES episodes ON DELETE CASCADE,
    recipe TEXT, -- All that they were made from; NULL once a correction or a marker has changed them.
    duration REAL NOT NULL,
    ads TEXT NOT NULL -- JSON
);

CREATE TABLE wishes (
    listener_id TEXT NOT NULL REFERENCES listeners ON DELETE CASCADE,
    episode_id TEXT NOT NULL REFERENCES episodes ON DELETE CASCADE,
    revision INTEGER NOT NULL,
    uncut INTEGER NOT NULL,
    PRIMARY KEY (episode_id, listener_id)
);

CREATE TABLE pins (
    listener_id TEXT NOT NULL REFERENCES listeners ON DELETE CASCADE,
    episode_id TEXT NOT NULL REFERENCES episodes ON DELETE CASCADE,
    revision INTEGER NOT NULL,
    original_id TEXT REFERENCES originals ON DELETE SET NULL,
    recipe TEXT NOT NULL,
    served INTEGER NOT NULL,
    etag TEXT NOT NULL,
    length INTEGER NOT NULL,
    duration REAL,
    live INTEGER NOT NULL,
    cuts TEXT NOT NULL, -- JSON
    timing TEXT, -- JSON
    edition TEXT NOT NULL,
    PRIMARY KEY (episode_id, listener_id, revision)
);
CREATE INDEX pins_of_original ON pins (original_id);

CREATE TABLE savings ( -- What was cut from each listener's last edition. Adding up the pins would take seconds.
    episode_id TEXT NOT NULL REFERENCES episodes ON DELETE CASCADE,
    listener_id TEXT NOT NULL REFERENCES listeners ON DELETE CASCADE,
    seconds REAL NOT NULL,
    PRIMARY KEY (episode_id, listener_id)
) WITHOUT ROWID;
CREATE TRIGGER pin_served AFTER INSERT ON pins WHEN new.served AND new.revision = (
    SELECT max(revision) FROM pins WHERE episode_id = new.episode_id AND listener_id = new.listener_id AND served
) BEGIN
    REPLACE INTO savings
    SELECT new.episode_id, new.listener_id, total(json_extract(value, '$[1]') - json_extract(value, '$[0]'))
    FROM json_each(new.cuts);
END;

-- Everything that a listener's feed is made from, so that an unchanged one is known without reading it.
CREATE TRIGGER feed_changed AFTER UPDATE OF options ON feeds BEGIN
    UPDATE feeds SET changes = changes + 1 WHERE id = new.id;
END;
CREATE TRIGGER template_saved AFTER INSERT ON templates BEGIN
    UPDATE feeds SET changes = changes + 1 WHERE id = new.feed_id;
END;
CREATE TRIGGER episode_changed AFTER UPDATE OF wanted, shown, error ON episodes
WHEN (old.wanted, old.shown, old.error) IS NOT (new.wanted, new.shown, new.error) BEGIN
    UPDATE feeds SET changes = changes + 1 WHERE id = new.feed_id;
END;
CREATE TRIGGER original_changed AFTER UPDATE OF state ON originals BEGIN
    UPDATE feeds SET changes = changes + 1 WHERE id = (SELECT feed_id FROM episodes WHERE id = new.episode_id);
END;
CREATE TRIGGER original_removed AFTER DELETE ON originals BEGIN
    UPDATE feeds SET changes = changes + 1 WHERE id = (SELECT feed_id FROM episodes WHERE id = old.episode_id);
END;
CREATE TRIGGER wish_saved AFTER INSERT ON wishes BEGIN
    UPDATE feeds SET changes = changes + 1 WHERE id = (SELECT feed_id FROM episodes WHERE id = new.episode_id);
END;
CREATE TRIGGER pin_saved AFTER INSERT ON pins BEGIN
    UPDATE feeds SET changes = changes + 1 WHERE id = (SELECT feed_id FROM episodes WHERE id = new.episode_id);
END;
CREATE TRIGGER pin_removed AFTER DELETE ON pins BEGIN
    UPDATE feeds SET changes = changes + 1 WHERE id = (SELECT feed_id FROM episodes WHERE id = old.episode_id);
END;

CREATE TABLE corrections (
    id TEXT PRIMARY KEY,
    episode_id TEXT NOT NULL REFERENCES episodes ON DELETE CASCADE,
    original_id TEXT NOT NULL, -- It may be gone.
    sha256 TEXT,
    action TEXT NOT NULL,
    span_start REAL NOT NULL,
    span_end REAL NOT NULL,
    ad_start REAL,
    ad_end REAL,
    kind TEXT,
    created REAL NOT NULL
);
CREATE INDEX corrections_of_episode ON corrections (episode_id);

CREATE TABLE recordings (
    id INTEGER PRIMARY KEY,
    role TEXT NOT NULL CHECK (role IN ('episode', 'spot', 'correction')),
    start REAL NOT NULL, -- In the original that it came from.
    end REAL NOT NULL,
    episode_id TEXT UNIQUE REFERENCES episodes ON DELETE CASCADE,
    ads TEXT NOT NULL, -- JSON
    kind TEXT,
    correction_id TEXT UNIQUE REFERENCES corrections ON DELETE CASCADE,
    heard_at REAL NOT NULL
);

CREATE TABLE recording_words ( -- Of the recordings that are still looked for.
    recording_id INTEGER NOT NULL UNIQUE REFERENCES recordings ON DELETE CASCADE,
    words BLOB NOT NULL
);

CREATE TABLE recalls ( -- Where each recording was heard again.
    original_id TEXT NOT NULL REFERENCES originals ON DELETE CASCADE,
    recording_id INTEGER NOT NULL REFERENCES recordings ON DELETE CASCADE,
    PRIMARY KEY (recording_id, original_id)
);
CREATE INDEX recalls_of_original ON recalls (original_id);

CREATE TABLE sessions ( -- Of the pages.
    digest TEXT PRIMARY KEY,
    expires REAL NOT NULL
);
