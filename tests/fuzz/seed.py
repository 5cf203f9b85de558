"""Writes each fuzzer's first inputs. Usage: seed.py FOLDER"""

import gzip
import io
import json
import struct
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
ORDER = b"<order>1</order>"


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


def pgp_files(keys: Path) -> list[bytes]:
    """The keys are kept, since what the fuzzer has learnt depends on them."""
    with tempfile.TemporaryDirectory() as home:

        def gpg(*arguments: str) -> bytes:
            options = ["--homedir", home, "--batch", "--trust-model=always", "--passphrase="]
            return subprocess.run(
                ["gpg", *options, *arguments], input=ORDER, capture_output=True, check=True
            ).stdout

        try:
            if (keys / "secret").exists():
                gpg("--import", str(keys / "secret"))
            else:
                gpg("--quick-gen-key", "fuzz", "ed25519", "sign", "never")
                primary = gpg("--with-colons", "-K").decode().split("fpr:")[1].split(":")[8]
                for kind in ("rsa1024", "elg1024", "nistp256", "cv25519"):
                    gpg("--quick-add-key", primary, kind, "encr", "never")
                keys.mkdir(parents=True, exist_ok=True)
                (keys / "public").write_bytes(gpg("--export"))
                (keys / "secret").write_bytes(gpg("--export-secret-keys"))
            lines = gpg("--with-colons", "-k").decode().splitlines()
            subkeys = [line.split(":")[4] + "!" for line in lines if line.startswith("sub:")]
            signed = [gpg("-s", f"--compress-algo={n}") for n in range(4)]
            encrypted = [gpg("-se", "-r", subkey) for subkey in subkeys]
            encrypted.append(gpg("-sea", "-R", "fuzz", "--cipher-algo=cast5"))
            # The start of packets under EAX and OCB, which GnuPG 2.2 does not write.
            lead = encrypted[3][: 2 + encrypted[3][1]]
            encrypted += [lead + b"\xd4\xa0\1\11" + bytes([mode]) + bytes(157) for mode in (1, 2)]
            return (
                [b"\0" + data for data in (*signed, gpg("-sa"), gpg("--clearsign"))]
                + [b"\1" + data for data in encrypted]
                + [b"\2" + data for data in signed]
            )
        finally:
            subprocess.run(["gpgconf", "--homedir", home, "--kill", "gpg-agent"], check=True)


def compressed_files() -> list[bytes]:
    files = [b"\3" + gzip.compress(ORDER) * 2]
    for method in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED, zipfile.ZIP_BZIP2):
        data = io.BytesIO()
        with zipfile.ZipFile(data, "w", method) as archive:
            archive.writestr("in/", b"")
            archive.writestr("in/order", gzip.compress(ORDER))
        files += [job + data.getvalue() for job in (b"\4", b"\5")]
    return files


SEEDS = {
    "sftp": sftp_talks() + [b"@revoked [server]:2222,!x* ssh-ed25519 AAAA\n|1|AA==|AA== a AAAA\n"],
    "names": [
        b"{lane}_{period}_{seq}.*\nNorth_20261231_007.xml",
        b"CD{lane:5}*{seq:5}\nCDAAAAABBBBB99999",
        b"(?<lane>\\w+)-(?<seq>\\d+)\n.eoio-0123456789ab-0123456789ab-f-a-1",
    ],
    "job": [job.read_bytes() for job in ROOT.glob("jobs/*.ini")] + [b"2026-12-31T09:12:00.2+01:00"],
    "rules": [b"HTTP 500 SOAPFaultException: s:Client\n# note\r\ndead unknown ORA-\\d+\nretry x\n"],
    "rows": [
        b'csv\nb\nsep=;\r\nTitle\r\nA;" B "\r\n;;\r\n1;"x""\ny"\r\n2;',
        b"csv\na\n" + "a\tb\n1\t\u20ac".encode("utf-16"),
        b"/r/o[h = 1]/a | //*[local-name()='b']\nconcat(../h[1], @k, position() * 2)\n"
        b"<r><o><h>1</h><a k='2'/><!-- --></o><b xmlns='u'><![CDATA[x]]></b></r>",
        b"//a\nancestor::r/@k div count(//h/text())\n"
        b"<!DOCTYPE r [<!ENTITY e 'x'>]><r><a>&e;</a></r>",
    ],
    "audit": audit_logs(),
    "unpack": pgp_files(Path(sys.argv[1]).parent / "keys") + compressed_files(),
}

for fuzzer, inputs in SEEDS.items():
    folder = Path(sys.argv[1]) / fuzzer
    folder.mkdir(parents=True, exist_ok=True)
    for index, data in enumerate(inputs):
        (folder / f"seed-{index}").write_bytes(data)
