"""Writes each fuzzer's first inputs. Usage: seed.py FOLDER"""

import json
import struct
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]


def text(value: bytes) -> bytes:
    return struct.pack(">I", len(value)) + value


def packet(kind: int, number: int, body: bytes = b"") -> bytes:
    return text(struct.pack(">BI", kind, number) + body)


def sftp_talks() -> list[bytes]:
    attributes = struct.pack(">IQIII", 0xD, 40, 0o100644, 1, 1)
    handle, ok, end = (102, text(b"h")), (101, bytes(12)), (101, struct.pack(">III", 1, 0, 0))
    names = (104, struct.pack(">I", 1) + text(b"f_1") + text(b"") + attributes)
    talks = [
        [handle, names, end, end, ok],
        [(105, attributes), ok],
        [handle, (103, text(bytes(20))), (103, text(bytes(20))), ok],
        [handle, ok, ok, ok],
    ]
    hello = packet(2, 3, text(b"posix-rename@openssh.com") + text(b"1"))
    return [
        bytes([call])
        + hello
        + b"".join(packet(kind, first + i, body) for i, (kind, body) in enumerate(talk))
        for call, talk in enumerate(talks)
        for first in (0, 1)
    ]


def audit_logs() -> list[bytes]:
    rules = {"event": "config", "job": "J", "first": "1", "gaps": "wait", "on_dead": "block"}
    file = {"entry": 1, "file": "f_1", "cycle": 1, "seq": "1", "size": 1, "sha256": "0" * 64}
    person = {"cycle": 1, "user": "root", "reason": "why"}
    records = [
        {"event": "received", **file},
        {"event": "delivered", **file},
        {"event": "skipped", "seq": "2", "through": "3", "through_cycle": 1, **person},
        {"event": "reset", "seq": "1", **person, "cycle": 2},
        {"event": "replaced", **file, "by": 2},
        {"event": "passed", **file, "reason": "dead", "lane": "a", "period": "20261231"},
    ]
    starts = [rules, {**rules, "wrap": "9", "wrap_to": "0", "gaps": "skip", "first": "lowest"}]
    return ["\n".join(map(json.dumps, [start, *records])).encode() for start in starts]


SEEDS = {
    "sftp": sftp_talks() + [b"@revoked [server]:2222,!x* ssh-ed25519 AAAA\n|1|AA==|AA== a AAAA\n"],
    "names": [
        b"{lane}_{period}_{seq}.*\nNorth_20261231_007.xml",
        b"CD{lane:5}*{seq:5}\nCDAAAAABBBBB99999",
        b"(?<lane>\\w+)-(?<seq>\\d+)\n.eoio-0123456789ab-0123456789ab-f-a-1",
    ],
    "job": [job.read_bytes() for job in ROOT.glob("jobs/*.ini")] + [b"2026-12-31T09:12:00.2+01:00"],
    "rules": [b"HTTP 500 SOAPFaultException: s:Client\n# note\r\ndead unknown ORA-\\d+\nretry x\n"],
    "audit": audit_logs(),
}

for fuzzer, inputs in SEEDS.items():
    folder = Path(sys.argv[1]) / fuzzer
    folder.mkdir(parents=True, exist_ok=True)
    for index, data in enumerate(inputs):
        (folder / f"seed-{index}").write_bytes(data)
