#!/usr/bin/python3
"""Checks an eoio audit export without eoio: check-audit.py EXPORT [SEAL [PUBLIC_KEY]]

It proves the chain and the seal, that each lane's deliveries to each target ascend and were
received before, and that a person asked for each resend of a file that had been delivered.
An extract or a pruned file ends with its seal, so name it twice.
It needs only Python, and openssl for a signature.
"""
import base64
import hashlib
import json
import subprocess
import sys
import tempfile
from datetime import datetime, timezone
from itertools import islice
from types import SimpleNamespace


def lines(path):
    with open(path, encoding="utf-8", errors="replace") as file:
        for line in file:
            if "\0" in line:
                sys.exit(f"{path} is UTF-16 or compressed; save it as UTF-8")
            if line := line.lstrip("\ufeff").strip():
                yield line.encode()


def parse(line):
    try:
        return json.loads(line)
    except ValueError:
        sys.exit(f"this line is cut short, or is no record: {line[:60]!a}")


def read_seal(path, public_key=None):
    tail = []
    for line in lines(path):
        tail = [] if line.startswith((b'{"n":', b'{"checkpoint":')) else tail + [line]
    if not tail:
        sys.exit(f"{path} does not end with a seal")
    statement, *rest = tail
    if public_key:
        if not rest:
            sys.exit("the seal is not signed")
        with tempfile.NamedTemporaryFile() as text, tempfile.NamedTemporaryFile() as signature:
            text.write(statement)
            signature.write(base64.b64decode(parse(rest[0])["signature"]))
            text.flush()
            signature.flush()
            check = ["openssl", "pkeyutl", "-verify", "-rawin", "-pubin", "-inkey", public_key]
            if subprocess.call(check + ["-in", text.name, "-sigfile", signature.name]):
                sys.exit("the seal was not signed by that key")
    return parse(statement)


def place_of(record):
    period = record.get("period", "").encode()
    return (record["cycle"], len(period), period, int(record["seq"]))


def facts_of(record):
    """A checkpoint has only a print of an entry's hash, size and name."""
    text = f"{record.get('sha256')} {record.get('size')} {record.get('file')}"
    short = record.get("print") or int(hashlib.sha256(text.encode()).hexdigest()[:16], 16)
    return (record.get("target_name"), record.get("lane"), int(short))


def check_delivery(record, received, last):
    if received.pop(record["entry"], None) != facts_of(record):
        sys.exit(f"record {record['n']}: delivered twice, or not as it was received")
    if record.get("out_of_order"):
        print(f"record {record['n']}: {record['file']!a} is marked as out of order")
        return
    lane = (record.get("target_name"), record.get("lane"))
    if place_of(record) <= last.get(lane, ()):
        sys.exit(f"record {record['n']}: out of order")
    last[lane] = place_of(record)


def check_resend(record, archived, planned):
    if record["event"] == "resend-planned":
        if not record.get("user") or archived.get(record["original_entry"]) != facts_of(record):
            sys.exit(f"record {record['n']}: no person asks for a file that was delivered")
        planned[record["entry"]] = facts_of(record)
    elif planned.pop(record["entry"], None) != facts_of(record):
        sys.exit(f"record {record['n']}: resent twice, or without a request")


def check_record(record: dict, state: SimpleNamespace) -> None:
    if record["event"] == "received":
        state.received[record["entry"]] = facts_of(record)
    elif record["event"] == "delivered":
        check_delivery(record, state.received, state.last)
        if record.get("archived"):
            state.archived[record["entry"]] = facts_of(record)
    elif record["event"] in ("resend-planned", "resent"):
        if record.get("original_time", "~") <= state.pruned_until:
            state.archived.setdefault(record["original_entry"], facts_of(record))
        check_resend(record, state.archived, state.planned)
    elif record["event"] == "discarded":
        state.planned.pop(record["entry"], None)


def resume(line: dict, state: SimpleNamespace) -> None:
    """Takes from a checkpoint where each lane stood, and the files that were not settled."""
    kind = line.get("checkpoint")
    if kind == "start":
        latest = datetime.fromtimestamp(line["latest"] // 1000 + 1, timezone.utc)
        state.pruned_until = latest.strftime("%Y-%m-%dT%H:%M:%S")
    elif kind == "lane" and line["started"]:
        *period, seq = place_of(line)
        state.last[line.get("target_name"), line.get("lane")] = (*period, seq - 1)
    elif kind == "entry" and line.get("waits"):
        (state.planned if line.get("request") else state.received)[line["entry"]] = facts_of(line)


def check(export, seal):
    state = SimpleNamespace(received={}, last={}, archived={}, planned={}, pruned_until="")
    head, n, pruned, unvouched, rest = "0" * 64, 0, 0, set(), lines(export)
    opening = False  # Of an extract, whose checkpoint is chained.
    for line in rest:
        record = parse(line)
        if "n" not in record and record.get("checkpoint") == "start":
            checkpoint = [line, *islice(rest, record["lines"] - 1)]
            unvouched.add(hashlib.sha256(b"\n".join(checkpoint) + b"\n").hexdigest())
            if not n:
                head, n, pruned = record["head"], record["records"], record["records"]
                for part in checkpoint:
                    resume(parse(part), state)
        elif "n" in record:
            n += 1
            if record["n"] != n or record["prev"] != head:
                sys.exit(f"record {n}: the chain is broken")
            if "checkpoint" in record and not opening:
                sys.exit(f"record {n}: a checkpoint in the middle of the log")
            opening = "checkpoint" in record or (n == 1 and record["event"] == "extract")
            resume(record, state)
            head = hashlib.sha256(line).hexdigest()
            check_record(record, state)
        elif "signature" not in record and record.get("head") != head:
            sys.exit(f"record {n}: it does not match the seal that follows it")
        unvouched.discard(record.get("start"))
        if seal and n == seal["records"] and head != seal["head"]:
            sys.exit(f"record {n}: it does not match the seal")
    if unvouched:
        sys.exit("no record vouches for the checkpoint")
    if seal and seal["records"] < pruned:
        sys.exit("the seal is of pruned records; put their file in front")
    if n < (seal["records"] if seal else 1):
        sys.exit(f"the log ends early, at record {n}")
    print(f"{n - pruned} records are sound" + (f", after {pruned} pruned ones" if pruned else ""))


if __name__ == "__main__":
    if not 2 <= len(sys.argv) <= 4:
        sys.exit(__doc__)
    check(sys.argv[1], read_seal(*sys.argv[2:]) if sys.argv[2:] else None)
