"""A scripted HTTP or HTTPS server on loopback. web.h describes the script and the log.

Usage: http_server.py FOLDER PORT [CERTIFICATE [AUTHORITY_OF_CLIENTS]]
"""

import gzip
import hashlib
import http.server
import itertools
import json
import pathlib
import socketserver
import ssl
import sys
import threading
import time
import urllib.parse

FOLDER = pathlib.Path(sys.argv[1])
LOCK = threading.Lock()
CONNECTIONS = itertools.count(1)
SCRIPTS = []
UNSENT_KEY = hashlib.sha256().hexdigest()


def next_step(name, path):
    """The next step of the latest script for the first of the routes that has one."""
    unsent = UNSENT_KEY in path
    routes = [name, path] if unsent else [name, path, path.rpartition("/")[0] + "/"]
    lines = (FOLDER / "script").read_text().split("\n")[:-1]
    SCRIPTS.extend(json.loads(line) for line in itertools.islice(lines, len(SCRIPTS), None))
    for route in routes:
        for script in reversed(SCRIPTS):
            if script[0] == route:
                return script.pop(1) if len(script) > 2 else script[1]
    return "404" if unsent else "200"


class Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def setup(self):
        self.number = next(CONNECTIONS)
        super().setup()

    def log_message(self, *_):
        pass

    def record(self, body):
        entry = {name.lower(): value for name, value in self.headers.items()}
        entry.update(method=self.command, path=self.path, connection=self.number)
        entry.update(resumed=int(getattr(self.connection, "session_reused", False)))
        entry.update(time=int(time.time() * 1000), sha256=hashlib.sha256(body).hexdigest())
        entry.update(body=body[:65536].decode(errors="backslashreplace").replace("\0", "\\0"))
        with LOCK, open(FOLDER / "log", "a") as log:
            print(json.dumps(entry), file=log)

    def answer(self, words, headers, body):
        if "echo" in words:
            body += f"{self.path}\n{self.headers}".encode()
        if "large" in words:
            body += b" " * (2 << 20)
        if "gzip" in words:
            body = gzip.compress(body)
            headers.append("Content-Encoding: gzip")
        status = next((word for word in words if word.isdigit()), "200")
        length = len(body) + (100 if "cut" in words else 0)
        head = "\r\n".join([f"HTTP/1.1 {status} X", *headers, f"Content-Length: {length}", ""])
        self.wfile.write(head.encode() + (b"" if "headless" in words else b"\r\n" + body))

    def serve(self):
        path = urllib.parse.urlsplit(self.path).path
        name = urllib.parse.unquote(self.headers.get("EOIO-File", ""))
        with LOCK:
            step = next_step(name, path)
        head, _, body = step.partition("\n\n")
        first, *headers = head.split("\n")
        words = first.split()
        size = 0 if "early" in words else int(self.headers.get("Content-Length", 0))
        self.record(self.rfile.read(size))
        while "hold" in words and not (FOLDER / "released").exists():
            time.sleep(0.02)
        if "drop" not in words:
            self.answer(words, headers, body.encode("cp1252" if "cp1252" in words else "utf-8"))
        self.close_connection = bool({"drop", "cut", "headless", "early"} & set(words))

    do_CONNECT = do_GET = do_POST = do_PUT = do_PATCH = serve


class Server(socketserver.ThreadingTCPServer):
    allow_reuse_address = allow_reuse_port = daemon_threads = True
    request_queue_size = 128
    tls = None

    def finish_request(self, request, address):
        try:
            if self.tls:
                request = self.tls.wrap_socket(request, True, do_handshake_on_connect=False)
                self.shake_hands(request)
            super().finish_request(request, address)
        except OSError:
            pass
        finally:
            request.close()

    @staticmethod
    def shake_hands(request):
        try:
            request.do_handshake()
        except ssl.SSLError:
            # Closing on unread bytes would reset the connection, and might overtake the alert.
            while super(ssl.SSLSocket, request).recv(65536):
                pass
            raise


def refuse_resumption(connection, _name, _context):
    """As OpenSSL does where a server asks for certificates and has set no session id context."""
    if connection.session_reused and (FOLDER / "no-resumption").exists():
        return ssl.ALERT_DESCRIPTION_INTERNAL_ERROR
    return None


def main(port, certificate=None, clients=None):
    server = Server(("127.0.0.1", int(port)), Handler)
    if certificate:
        server.tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        server.tls.load_cert_chain(certificate)
        server.tls.sni_callback = refuse_resumption
    if clients:
        server.tls.verify_mode = ssl.CERT_REQUIRED
        server.tls.load_verify_locations(clients)
    print("listening", flush=True)
    server.serve_forever()


main(*sys.argv[2:])
