"""HTTP, HTTPS and a command as targets, each beside the loop that a person would write instead.

Staging is a local folder. The loops remove each file once it is confirmed, and sync nothing.
"""

import os
import ssl
import statistics
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path
from typing import Callable, ContextManager, Iterator

from lab import Lab, Load
from timing import KIB, Bench

KEEP_ALIVE = """
import http.client, os, sys
from urllib.parse import urlsplit
connection = http.client.HTTPConnection(urlsplit(sys.argv[2]).netloc)
os.chdir(sys.argv[1])
for name in sorted(os.listdir()):
    with open(name, "rb") as file:
        connection.request("POST", "/", file.read(), {"EOIO-File": name})
    answer = connection.getresponse()
    answer.read()
    assert answer.status == 200
    os.unlink(name)
"""
CURL = """cd "$1"; for f in *; do
curl -sf --noproxy '*' --cacert "$3" -H "EOIO-File: $f" --data-binary "@$f" "$2" && rm "$f" || exit
done"""
SHELL = 'cd "$1"; for f in *; do EOIO_FILE=$f sh -c "$2" <"$f" && rm "$f" || exit; done'

# Gives the target's URL or command, and afterwards has added the names that arrived to the list.
Receiver = Callable[[list[str]], ContextManager[str]]


def web(*certificate: Path) -> Receiver:
    @contextmanager
    def receiver(arrived: list[str]) -> Iterator[str]:
        command = [sys.executable, Path(__file__).with_name("receiver.py"), *certificate]
        pipe = subprocess.PIPE
        with subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True) as server:
            yield f"http{'s' if certificate else ''}://127.0.0.1:{int(server.stdout.readline())}/"
            arrived += server.communicate()[0].split()

    return receiver


def script(lab: Lab) -> Receiver:
    @contextmanager
    def receiver(arrived: list[str]) -> Iterator[str]:
        yield f'cat >/dev/null && echo "$EOIO_FILE" >>{lab.target}/arrived'
        arrived += (lab.target / "arrived").read_text().split()

    return receiver


def race(
    bench: Bench, files: int, receiver: Receiver, keys: str, peer: str, loop: list[str]
) -> str:
    """In `keys` and `loop`, {} stands for what the receiver gives."""
    lab, load = bench.lab, Load(max(files // bench.shrink, 1), 4 * KIB)

    def once(tool: str) -> float:
        lab.clear()
        lab.stage(load)
        arrived: list[str] = []
        with receiver(arrived) as address:
            job = lab.root / "job.ini"
            job.write_text(
                "[job]\nname = BENCH\nstate = state\n[sequence]\npattern = {lane}_{seq}.dat\n"
                f"[staging]\nurl = staging\nready = rename\n[target]\n{keys.format(address)}\n"
            )
            words = [address if word == "{}" else word for word in loop]
            command = [str(lab.eoio), "run", str(job)] if tool == "eoio" else words
            seconds = bench.execute(tool, [command])
        left = [name for name in os.listdir(lab.staging) if not name.startswith(".eoio-owner")]
        if arrived != load.names() or left:
            raise AssertionError(f"with {tool}, the files did not arrive once each and in order")
        return seconds

    rounds = [(once("eoio"), once(peer)) for _ in range(bench.runs)]
    ours, theirs = (load.files / statistics.median(times) for times in zip(*rounds))
    return f"eoio {ours:.0f} files/s, {peer} {theirs:.0f} (eoio {ours / theirs:.2f}x)"


def http_idempotent(bench: Bench) -> str:
    loop = [sys.executable, "-c", KEEP_ALIVE, str(bench.lab.staging), "{}"]
    result = race(bench, 5000, web(), "url = {}\nidempotent = yes", "a keep-alive loop", loop)
    return f"5,000 x 4 KiB by HTTP, idempotent: {result}"


def https(bench: Bench, everybody: bool) -> str:
    """With `everybody`, both sides trust the system's authorities too, as they do by default."""
    certificate, key, trusted = (bench.lab.root / f"{n}.pem" for n in ("web", "web-key", "trusted"))
    make = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=bench"
    names = ["-addext", "subjectAltName=IP:127.0.0.1", "-out", certificate, "-keyout", key]
    subprocess.run([*make.split(), *names], check=True, capture_output=True)
    system = Path(ssl.get_default_verify_paths().cafile).read_bytes() if everybody else b""
    trusted.write_bytes(system + certificate.read_bytes())
    loop = ["sh", "-c", CURL, "sh", str(bench.lab.staging), "{}", str(trusted)]
    keys = f"url = {{}}\nca_file = {trusted}"
    result = race(bench, 500, web(certificate, key), keys, "a curl loop", loop)
    return f"500 x 4 KiB by HTTPS, {'all authorities' if everybody else 'one authority'}: {result}"


def command(bench: Bench, idempotent: bool) -> str:
    loop = ["sh", "-c", SHELL, "sh", str(bench.lab.staging), "{}"]
    keys = f"command = {{}}\nidempotent = {'yes' if idempotent else 'no'}"
    result = race(bench, 1000, script(bench.lab), keys, "a shell loop", loop)
    return f"1,000 x 4 KiB to a command{', idempotent' if idempotent else ''}: {result}"


ROWS: dict[str, Callable[[Bench], str]] = {
    "http-idempotent": http_idempotent,
    "https": lambda bench: https(bench, False),
    "https-bundle": lambda bench: https(bench, True),
    "command": lambda bench: command(bench, False),
    "command-idempotent": lambda bench: command(bench, True),
}
