"""Content rules, `watch`, and what an operator looks at, at a usual size and ten times that."""

import os
import re
import statistics
import subprocess
import time
from pathlib import Path
from typing import Callable

from neighbours import stage
from support.console import served
from timing import KIB, MIB, Bench

SAMPLES = Path(__file__).resolve().parents[2] / "sample-data"
RULES = (
    f"[content]\nschema = {SAMPLES}/order.xsd\ntransform = {SAMPLES}/order-to-sales-order.xsl\n"
    "[duplicates]\nkey = /PurchaseOrder/PONumber\nscope = job\n"
)
COMMANDS = ("status", "status --json", "queue", "dlq list", "run")
PAGES = ("api/jobs", "api/job?job=BENCH", "api/letters?job=BENCH", "metrics")


def write_job(bench: Bench, more: str) -> str:
    job = bench.lab.root / "interfaces.ini"
    job.write_text(
        "[job]\nname = BENCH\nstate = state\n[sequence]\npattern = {lane}_{seq}.xml\n"
        f"[target]\nurl = target\n[staging]\nurl = staging\nready = rename\n{more}"
    )
    return str(job)


def rules(bench: Bench) -> str:
    """Each order is validated, looked up by its key, and mapped."""
    lab, sample = bench.lab, (SAMPLES / "orders" / "TestEOIO_1.txt").read_text()
    item = re.search(r"<Item .*?</Item>", sample, re.DOTALL)[0]

    def seconds(files: int, size: int) -> float:
        lab.clear()
        order = sample.replace(item, item * (size // len(item)))
        for n in range(1, files + 1):
            stage(lab, f"a_{n}.xml", order.replace("4500001001", f"45{n:08}").encode())
        os.sync()
        took = bench.execute("eoio", [[str(lab.eoio), "run", write_job(bench, RULES)]])
        if len(os.listdir(lab.target)) != files:
            raise AssertionError("the wrong files arrived")
        return took

    counts = (max(1, files // bench.shrink) for files in (2000, 20_000))
    cells = [
        f"{files:,} x 4 KiB: {files / seconds(files, 4 * KIB):.0f} files/s" for files in counts
    ]
    cells += [f"{size} MiB: {seconds(1, size * MIB // bench.shrink):.1f} s" for size in (2, 20)]
    bench.peak = 0  # That would be the examiner's, which the job's `memory` limits.
    return "Schema, key and mapping: " + "; ".join(cells)


def watch(bench: Bench) -> str:
    lab, waits = bench.lab, []
    lab.clear()
    job = write_job(bench, "interval = 100ms\n")

    def deliver(numbers: range) -> float:
        start = time.perf_counter()
        for n in numbers:
            stage(lab, f"a_{n}.xml", os.urandom(4 * KIB))
        while not (lab.target / f"a_{numbers[-1]}.xml").exists():
            if process.poll() is not None:
                raise RuntimeError("watch has ended")
            time.sleep(0.001)
        return time.perf_counter() - start

    with subprocess.Popen([lab.eoio, "watch", job], stderr=subprocess.DEVNULL) as process:
        try:
            for n in range(1, 42):
                waits.append(deliver(range(n, n + 1)))
                time.sleep(n % 10 / 100 + 0.3)
            files = max(1, 20_000 // bench.shrink)
            rate = files / deliver(range(42, 42 + files))
        finally:
            process.terminate()
    return (
        f"watch, with polls every 100 ms: a file takes {statistics.median(waits) * 1000:.0f} ms in "
        f"the median; {files:,} x 4 KiB go at {rate:.0f} files/s while they are being staged"
    )


def milliseconds(action: Callable[[], object]) -> str:
    def once() -> float:
        start = time.perf_counter()
        action()
        return time.perf_counter() - start

    return f"{statistics.median(once() for _ in range(3)) * 1000:.0f}"


def listings(bench: Bench, lanes: int) -> str:
    """Each lane has a gap, twenty files behind that, and a conflict."""
    lab, lanes = bench.lab, max(1, lanes // bench.shrink)
    lab.clear()
    job = write_job(bench, "")

    def call(words: str) -> None:
        done = subprocess.run([lab.eoio, *words.split(), job], capture_output=True, text=True)
        if done.returncode not in (0, 1, 75):
            raise RuntimeError(done.stderr)

    for numbers, text in ((range(2, 22), b"first"), ([21], b"other")):
        for name in (f"l{lane}_{n}.xml" for lane in range(lanes) for n in numbers):
            stage(lab, name, text)
        call("run")
    cells = [f"{words} {milliseconds(lambda: call(words))}" for words in COMMANDS]
    with served(lab.eoio, job) as fetch:
        cells += [f"/{page} {milliseconds(lambda: fetch(page))}" for page in PAGES]
    return f"{20 * lanes:,} files, {lanes:,} lanes and letters, in ms: " + ", ".join(cells)


ROWS: dict[str, Callable[[Bench], str]] = {
    "rules": rules,
    "watch": watch,
    "listings": lambda bench: listings(bench, 500),
    "listings-10x": lambda bench: listings(bench, 5000),
}
