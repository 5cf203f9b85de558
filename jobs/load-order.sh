#!/bin/sh
# Usage, as an eoio command target: load-order.sh DATABASE
#
# Stores standard input as one row of `orders`, unless EOIO_KEY was loaded before. Key and row
# commit together, so a repeat after any crash adds nothing. The keys have a table of their own, so
# that the application may delete the orders that it has dealt with.
set -eu

# Partners choose file names, so they reach SQL only as hex digits.
literal() {
    printf "CAST(x'%s' AS TEXT)" "$(printf %s "$1" | od -An -v -tx1 | tr -d ' \n')"
}

exec sqlite3 -batch -bail -init /dev/null -cmd '.timeout 10000' "$1" "
    BEGIN IMMEDIATE;
    CREATE TABLE IF NOT EXISTS loaded (key TEXT PRIMARY KEY);
    CREATE TABLE IF NOT EXISTS orders (
        id INTEGER PRIMARY KEY, file TEXT, lane TEXT, seq TEXT, payload BLOB NOT NULL);
    INSERT OR IGNORE INTO loaded VALUES ($(literal "$EOIO_KEY"));
    INSERT INTO orders (file, lane, seq, payload)
        SELECT $(literal "$EOIO_FILE"), $(literal "$EOIO_LANE"), $(literal "$EOIO_SEQ"),
            readfile('/dev/stdin')
        WHERE changes() = 1;
    COMMIT;"
