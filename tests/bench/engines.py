"""The rows of small files, and 1 GiB, with the store in SQLite and in PostgreSQL 1 ms away."""

import itertools
import statistics
from typing import Callable

from lab import Load
from neighbours import with_duplicates
from support.postgres import Postgres
from timing import KIB, MIB, Bench

ROUND_TRIP = 0.001
Measure = Callable[[], float]


def on_both(bench: Bench, measure: Measure) -> list[tuple[float, int]]:
    """Each engine's median seconds and peak memory. PostgreSQL has its default settings, under
    which commits are durable, and each run gets a new database."""
    lab, folder = bench.lab, bench.lab.new_state
    with Postgres(settings="") as server:
        port = lab.start_proxy(server.port, ROUND_TRIP)
        names = (f"bench{number}" for number in itertools.count())

        def database() -> str:
            name = next(names)
            server.database(name)
            server.sql("CHECKPOINT")
            return server.url(name, port)

        def once(new_state: Callable[[], str]) -> tuple[float, int]:
            lab.new_state, bench.peak = new_state, 0
            try:
                return measure(), bench.peak
            finally:
                lab.new_state, bench.peak = folder, 0

        rounds = [(once(folder), once(database)) for _ in range(bench.runs)]
    return [
        (statistics.median(seconds for seconds, _ in runs), max(peak for _, peak in runs))
        for runs in zip(*rounds)
    ]


def compare(bench: Bench, title: str, amount: float, unit: str, measure: Measure) -> str:
    results = on_both(bench, measure)
    sqlite, postgres = (
        f"{amount / seconds:.1f} {unit}/s" + f" in {peak / KIB:.0f} MiB" * bool(peak)
        for seconds, peak in results
    )
    return f"{title}: SQLite {sqlite}, PostgreSQL {postgres} ({results[0][0] / results[1][0]:.2f}x)"


def small(files: int, far: bool, lanes: int = 1, tool: str = "eoio") -> Callable[[Bench], str]:
    def row(bench: Bench) -> str:
        count = max(1, files // bench.shrink // lanes) * lanes
        link, load = bench.far if far else bench.lab.loopback, Load(count, 4 * KIB, lanes)
        title = f"{count:,} x 4 KiB" + f" in {lanes:,} lanes" * (lanes > 1)
        title += (" at 20 ms" if far else ", loopback") + ", publish = chain" * (tool != "eoio")
        return compare(bench, title, count, "files", lambda: bench.once(tool, link, load))

    return row


def duplicates(bench: Bench) -> str:
    files, lab = 2000 // bench.shrink, bench.lab
    title = f"{files:,} orders with a business key, one in five a duplicate"
    return compare(
        bench, title, files, "files", lambda: with_duplicates(lab, lab.loopback, files, 5)
    )


def giant(bench: Bench) -> str:
    link, load = bench.lab.loopback, Load(1, 1024 * MIB // bench.shrink)
    size = load.size / MIB
    title = f"{size:,.0f} MiB, loopback"
    return compare(bench, title, size, "MiB", lambda: bench.once("eoio", link, load))


ROWS: dict[str, Callable[[Bench], str]] = {
    "pg-far-small": small(200, far=True),
    "pg-far-long": small(1000, far=True),
    "pg-far-lanes": small(3200, far=True, lanes=32),
    "pg-far-chain": small(2000, far=True, tool="eoio-chain"),
    "pg-near-small": small(2000, far=False),
    "pg-backlog": small(20_000, far=False),
    "pg-lanes": small(20_000, far=False, lanes=10_000),
    "pg-duplicates": duplicates,
    "pg-giant": giant,
}
