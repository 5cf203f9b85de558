/* The tables of keys.db as format 2 has them, and the steps from each released format to the next.
 * tables.c has the outcome.
 *
 * Names and other text are stored as the bytes they are, which need not be UTF-8. A position is a
 * position_key(). States, reasons and kinds are the numbers of their enums. */

#include "eoio/store/handle.h"

/* A file is what a sender staged, and its id is that of its payload. Its place comes apart, since
 * it may be known only from the content, and may change. Each delivery is its way to one target,
 * and repeats the place for the sake of its indexes. A hold keeps a file that has none. */
static const char queue_tables[] =
    "CREATE TABLE targets (id INTEGER PRIMARY KEY, name TEXT NOT NULL UNIQUE);"
    "INSERT INTO targets VALUES (1, '');"
    "CREATE TABLE files (id INTEGER PRIMARY KEY, name TEXT NOT NULL, size INTEGER NOT NULL,"
    "  sha256 TEXT NOT NULL, made_from INTEGER, recipe TEXT);"
    "CREATE INDEX files_made ON files (made_from) WHERE made_from IS NOT NULL;"
    /* Deferred writes may change places, so the reference is checked at the commit. */
    "CREATE TABLE places (file INTEGER PRIMARY KEY REFERENCES files ON DELETE CASCADE"
    "  DEFERRABLE INITIALLY DEFERRED, lane TEXT NOT NULL, position TEXT NOT NULL);"
    "CREATE INDEX places_place ON places (lane, position);"
    "CREATE TABLE holds (file INTEGER NOT NULL, kind INTEGER NOT NULL, since INTEGER NOT NULL,"
    "  PRIMARY KEY (file, kind)) WITHOUT ROWID;"
    "CREATE INDEX holds_since ON holds (kind, since);"
    "CREATE TABLE unsorted (file INTEGER PRIMARY KEY, ids INTEGER NOT NULL, since INTEGER NOT NULL,"
    "  has_lane INTEGER NOT NULL, has_number INTEGER NOT NULL, lane TEXT NOT NULL,"
    "  position TEXT NOT NULL, lack TEXT, doubtful INTEGER, vanished INTEGER,"
    "  letter INTEGER NOT NULL, slow INTEGER, trouble TEXT, troubled INTEGER, due INTEGER NOT NULL,"
    "  room INTEGER, came INTEGER);"
    "CREATE INDEX unsorted_turn ON unsorted (lane, file) WHERE letter = 0;"
    "CREATE INDEX unsorted_place ON unsorted (has_lane, has_number, letter, lane, position);"
    "CREATE TABLE archive (file INTEGER NOT NULL, target INTEGER NOT NULL,"
    "  delivery INTEGER NOT NULL, lane TEXT NOT NULL, position TEXT NOT NULL,"
    "  time INTEGER NOT NULL, until INTEGER NOT NULL, resent INTEGER NOT NULL,"
    "  flagged INTEGER NOT NULL, PRIMARY KEY (file, target)) WITHOUT ROWID;"
    "CREATE INDEX archive_place ON archive (target, lane, position, delivery);"
    "CREATE INDEX archive_until ON archive (until);"

    "CREATE TABLE deliveries (id INTEGER PRIMARY KEY AUTOINCREMENT, file INTEGER NOT NULL,"
    "  target INTEGER NOT NULL, lane TEXT NOT NULL, position TEXT NOT NULL,"
    "  received INTEGER NOT NULL, state INTEGER NOT NULL, reason INTEGER, parked INTEGER NOT NULL,"
    "  out_of_order INTEGER, maybe_sent INTEGER, vetted INTEGER, inferred INTEGER,"
    "  vanished INTEGER, held_back INTEGER, changed INTEGER, attempts INTEGER, failures INTEGER,"
    "  outages INTEGER, reprocessed INTEGER, troubled INTEGER, due INTEGER, fault INTEGER,"
    "  retry_after INTEGER, error TEXT, window_word TEXT, sent_name TEXT, sent_size INTEGER,"
    "  sent_sha256 TEXT, scheme INTEGER, business_key TEXT, fields TEXT, flagged INTEGER,"
    "  original INTEGER NOT NULL, renewals INTEGER, user TEXT, why TEXT,"
    "  output INTEGER, step INTEGER, resent INTEGER, unsorted INTEGER);"
    "CREATE INDEX deliveries_file ON deliveries (file);"
    "CREATE INDEX deliveries_turn ON deliveries (target, lane, parked, position, state);"
    "CREATE INDEX deliveries_age ON deliveries (target, lane, received) WHERE parked = 0;"
    "CREATE INDEX deliveries_dead ON deliveries (target, id) WHERE state = 2;"
    "CREATE INDEX deliveries_prepared ON deliveries (target, lane, position) WHERE state = 1;"
    "CREATE INDEX deliveries_exposed ON deliveries"
    "  (target, lane, (window_word IS NOT NULL), position) WHERE state < 2 OR maybe_sent;"
    "CREATE INDEX deliveries_key ON deliveries (business_key) WHERE business_key IS NOT NULL;"
    "CREATE TABLE bodies (delivery INTEGER PRIMARY KEY, bytes BLOB);"
    "CREATE TABLE copies (target INTEGER NOT NULL, window_word TEXT NOT NULL,"
    "  delivery INTEGER NOT NULL, PRIMARY KEY (target, window_word, delivery)) WITHOUT ROWID;";

/* The marks of the job as a whole have the target 0. */
static const char lane_tables[] =
    "CREATE TABLE marks (target INTEGER NOT NULL, name TEXT NOT NULL, value,"
    "  PRIMARY KEY (target, name)) WITHOUT ROWID;"
    "CREATE TABLE lanes (target INTEGER NOT NULL, name TEXT NOT NULL, next TEXT, highest TEXT,"
    "  held INTEGER NOT NULL, awaits_twin INTEGER NOT NULL, revision INTEGER NOT NULL,"
    "  PRIMARY KEY (target, name)) WITHOUT ROWID;"
    "CREATE INDEX lanes_revision ON lanes (target, revision);"
    "CREATE INDEX lanes_held ON lanes (target, name) WHERE held;"
    "CREATE TABLE skips (target INTEGER NOT NULL, lane TEXT NOT NULL, first TEXT NOT NULL,"
    "  last TEXT NOT NULL, user TEXT, reason TEXT);"
    "CREATE INDEX skips_lane ON skips (target, lane, last);"
    "CREATE TABLE totals (target INTEGER NOT NULL, event TEXT NOT NULL, count INTEGER NOT NULL,"
    "  latest INTEGER, PRIMARY KEY (target, event)) WITHOUT ROWID;"
    "CREATE TABLE shapes (shape TEXT PRIMARY KEY, example TEXT NOT NULL) WITHOUT ROWID;"
    "CREATE TABLE arrivals (lane TEXT PRIMARY KEY, time INTEGER NOT NULL) WITHOUT ROWID;"

    "CREATE TABLE staged (name TEXT PRIMARY KEY, kind INTEGER NOT NULL, size INTEGER,"
    "  modified INTEGER, first_seen INTEGER, changed INTEGER, detail TEXT, lane TEXT,"
    "  position TEXT, sha256 TEXT, doubtful INTEGER) WITHOUT ROWID;"
    "CREATE INDEX staged_place ON staged (lane, position) WHERE lane IS NOT NULL;"
    "CREATE INDEX staged_kind ON staged (kind, changed);"

    /* An order with `order_key` is in every file whose business key is `file_key`. */
    "CREATE TABLE orders (scheme INTEGER NOT NULL, file_key TEXT NOT NULL, order_key TEXT NOT NULL,"
    "  time INTEGER NOT NULL, PRIMARY KEY (scheme, file_key, order_key)) WITHOUT ROWID;"
    "CREATE INDEX orders_key ON orders (scheme, order_key);"
    "CREATE INDEX orders_time ON orders (time);";

/* These grow with the years, so a migration at most adds columns, which rewrites no row. */
static const char lasting_tables[] =
    "CREATE TABLE identity (store TEXT NOT NULL, job TEXT NOT NULL);"
    "CREATE TABLE receipts (entry INTEGER PRIMARY KEY, file TEXT NOT NULL, time INTEGER NOT NULL,"
    "  fate INTEGER NOT NULL, reference TEXT, lane TEXT NOT NULL, position TEXT NOT NULL,"
    "  sha256 TEXT NOT NULL, scheme INTEGER, business_key TEXT, target INTEGER NOT NULL DEFAULT 1,"
    " payload INTEGER);"
    "CREATE INDEX receipts_place ON receipts (lane, position);"
    "CREATE INDEX receipts_time ON receipts (time);"
    "CREATE INDEX receipts_key ON receipts (scheme, business_key) WHERE business_key IS NOT NULL;"
    "CREATE TABLE schemes (id INTEGER PRIMARY KEY, text TEXT NOT NULL UNIQUE);"
    "CREATE TABLE long_names (word TEXT PRIMARY KEY, name TEXT NOT NULL, time INTEGER NOT NULL);"

    "CREATE TABLE outbox (id INTEGER PRIMARY KEY AUTOINCREMENT, route INTEGER NOT NULL, name TEXT,"
    "  body TEXT, entry INTEGER, created INTEGER, attempts INTEGER, due INTEGER, error TEXT);"
    "CREATE INDEX outbox_route ON outbox (route);"
    "CREATE TABLE raised (key TEXT PRIMARY KEY, alert TEXT NOT NULL);"

    /* The line is the record; the other columns only find it. */
    "CREATE TABLE journal (n INTEGER PRIMARY KEY, time INTEGER NOT NULL, event TEXT NOT NULL,"
    "  lane TEXT NOT NULL, file TEXT, entry INTEGER, line TEXT NOT NULL,"
    " target INTEGER NOT NULL DEFAULT 1);"
    "CREATE INDEX journal_event ON journal (event, time);"
    "CREATE INDEX journal_lane ON journal (lane);"
    "CREATE INDEX journal_file ON journal (file);"
    "CREATE INDEX journal_entry ON journal (entry);";

static const char clear_format_1[] =
    "DROP INDEX lanes_held; DROP INDEX skips_lane;"
    "ALTER TABLE marks RENAME TO old_marks;"
    "ALTER TABLE lanes RENAME TO old_lanes;"
    "ALTER TABLE skips RENAME TO old_skips;"
    "ALTER TABLE totals RENAME TO old_totals;"
    "ALTER TABLE receipts ADD COLUMN target INTEGER NOT NULL DEFAULT 1;"
    "ALTER TABLE receipts ADD COLUMN payload INTEGER;"
    "ALTER TABLE journal ADD COLUMN target INTEGER NOT NULL DEFAULT 1;";

/* An entry becomes a file, a place and a delivery, all with its id. Only a folder has left copies,
 * and then the mark `litter` is set. */
static const char fill_from_format_1[] =
    "INSERT INTO files (id, name, size, sha256) SELECT id, file, size, sha256 FROM entries"
    "  UNION ALL SELECT id, file, size, sha256 FROM asides;"
    "INSERT INTO places SELECT id, lane, position FROM entries"
    "  UNION ALL SELECT id, lane, position FROM asides JOIN receipts ON entry = id;"
    "INSERT INTO holds SELECT id, 0, time FROM asides;"
    "INSERT INTO deliveries SELECT id, id, 1, lane, position, received, state, reason, parked,"
    "  out_of_order, maybe_sent, vetted, inferred, 0, 0, changed, attempts, failures, outages,"
    "  reprocessed, troubled, due, fault, retry_after, error, window_word, sent_name, sent_size,"
    "  sent_sha256, scheme, business_key, fields, flagged, 0, 0, user, why, 0, 0, 0, 0"
    "  FROM entries;"
    "DELETE FROM sqlite_sequence WHERE name = 'deliveries';"
    "INSERT INTO sqlite_sequence SELECT 'deliveries', seq FROM sqlite_sequence"
    "  WHERE name = 'entries';"
    "INSERT INTO copies SELECT 1, window_word, id FROM entries WHERE state = 1"
    "  AND (SELECT value FROM old_marks WHERE name = 'litter');"

    "INSERT INTO marks SELECT name IN"
    "  ('config', 'held', 'litter', 'sample_key', 'sample_at'), name, value FROM old_marks;"
    "REPLACE INTO marks VALUES (0, 'last_unsplit', max("
    "  ifnull((SELECT max(entry) FROM receipts), 0),"
    "  ifnull((SELECT max(id) FROM entries WHERE business_key IS NOT NULL), 0)));"
    "INSERT INTO lanes SELECT 1, name, next, highest, held, wake = -2, 0 FROM old_lanes;"
    "INSERT INTO skips SELECT 1, * FROM old_skips;"
    "INSERT INTO totals SELECT 1, event, count,"
    "  (SELECT max(time) FROM journal WHERE event = t.event) FROM old_totals t;"
    "INSERT INTO staged SELECT *, '', 0 FROM sightings;"

    "DROP TABLE entries; DROP TABLE asides; DROP TABLE sightings;"
    "DROP TABLE old_marks; DROP TABLE old_lanes; DROP TABLE old_skips; DROP TABLE old_totals;";

/* Nothing is left that only SQLite has: a column of two types, counters of its own, an order by
 * rowid, or a number as a condition. */
static const char from_format_2[] =
    "ALTER TABLE marks ADD COLUMN text TEXT;"
    "UPDATE marks SET text = value, value = 0 WHERE typeof(value) = 'text';"
    "ALTER TABLE raised ADD COLUMN n INTEGER;"
    "UPDATE raised SET n = rowid;"
    "INSERT INTO marks SELECT 0, iif(name = 'outbox', 'last_notice', 'last_entry'), seq, NULL"
    "  FROM sqlite_sequence WHERE name IN ('outbox', 'deliveries');"
    "INSERT INTO marks SELECT 0, 'last_raised', n, NULL FROM raised ORDER BY n DESC LIMIT 1;"
    "DROP INDEX deliveries_exposed; DROP INDEX lanes_held;"
    "CREATE INDEX deliveries_exposed ON deliveries"
    "  (target, lane, CAST(window_word IS NOT NULL AS integer), position)"
    "  WHERE state < 2 OR maybe_sent <> 0;"
    "CREATE INDEX lanes_held ON lanes (target, name) WHERE held <> 0;"
    /* Short hashes of the deliveries whose records were pruned. */
    "CREATE TABLE pruned (bytes INTEGER NOT NULL, entry INTEGER NOT NULL, name INTEGER NOT NULL,"
    "  lane INTEGER NOT NULL, place INTEGER NOT NULL, time INTEGER NOT NULL, fate INTEGER NOT NULL,"
    "  PRIMARY KEY (bytes, entry)) WITHOUT ROWID;"
    "PRAGMA user_version = 3;";

void schema_migrate(struct db *db, int64_t format)
{
    if (format == 1) {
        db_script(db, clear_format_1);
        db_script(db, queue_tables);
        db_script(db, lane_tables);
        db_script(db, fill_from_format_1);
    }
    db_script(db, from_format_2);
}

void schema_create(struct db *db)
{
    db_script(db, lasting_tables);
    db_script(db, queue_tables);
    db_script(db, lane_tables);
    schema_migrate(db, 2);
}
