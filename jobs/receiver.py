#!/usr/bin/env python3
"""An idempotent receiver on loopback, as a model for your own.

Usage: receiver.py DATABASE PORT

POST /orders books the body once for each Idempotency-Key, and gives a repeat the first answer.
GET /orders/KEY is the probe: 200 if that key is booked, and 404 if not.

What makes it safe is that the key is stored in the same transaction as the order, under a unique
index, and that the answer follows the commit.
"""

import contextlib
import http.server
import sqlite3
import sys
import urllib.parse

LARGEST_ORDER = 64 << 20


class Receiver(http.server.BaseHTTPRequestHandler):
    timeout = 60

    def query(self, statement, *values):
        with contextlib.closing(sqlite3.connect(self.server.database, timeout=30)) as database:
            with database:
                return database.execute(statement, values).fetchone()

    def answer(self, key):
        row = self.query("SELECT id FROM orders WHERE key = ?", key)
        if not row:
            return self.send_error(404)
        body = f'<booked order="{row[0]}"/>'.encode()
        self.send_response(200)
        self.send_header("Content-Type", "application/xml")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def do_POST(self):
        key = self.headers.get("Idempotency-Key")
        size = self.headers.get("Content-Length", "")
        if self.path != "/orders":
            return self.send_error(404)
        if not key or not size.isdecimal():
            return self.send_error(400, "Idempotency-Key and Content-Length are required")
        if int(size) > LARGEST_ORDER:
            return self.send_error(413)
        payload = self.rfile.read(int(size))
        # Booking half an order would use up the key of the whole one.
        if len(payload) != int(size):
            return self.send_error(408)
        self.query(
            "INSERT INTO orders (key, file, payload) VALUES (?, ?, ?) ON CONFLICT DO NOTHING",
            key,
            urllib.parse.unquote(self.headers.get("EOIO-File", "")),
            payload,
        )
        self.answer(key)

    def do_GET(self):
        self.answer(self.path.rpartition("/")[2])


class Server(http.server.ThreadingHTTPServer):
    request_queue_size = 128


def serve(database, port, handler=Receiver):
    with contextlib.closing(sqlite3.connect(database)) as connection:
        connection.execute(
            "CREATE TABLE IF NOT EXISTS orders"
            " (id INTEGER PRIMARY KEY, key TEXT NOT NULL UNIQUE, file TEXT, payload BLOB)"
        )
    with Server(("127.0.0.1", int(port)), handler) as server:
        server.database = database
        print(f"listening on http://127.0.0.1:{port}/orders", flush=True)
        server.serve_forever()


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    serve(*sys.argv[1:])
