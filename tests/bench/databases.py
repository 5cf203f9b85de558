"""A database target beside psql, on one PostgreSQL whose commits are durable."""

import os
import random
import statistics
from typing import Callable

from support.postgres import Postgres, program
from timing import Bench

LONG_AGO = 1_000_000_000  # So that no claim lingers.
HEADINGS = "id,iban,amount,booked,purpose\n"
TABLE = (
    "payments (id bigint PRIMARY KEY, iban text, amount numeric(12, 2), booked date, purpose text)"
)
INSERT = "INSERT INTO payments VALUES (:id, :iban, :amount, :booked, :purpose)"


def payments(count: int) -> list[str]:
    chance = random.Random(1)
    return [
        f"{n},DE{chance.randrange(10**20):020},{chance.randrange(10**7) / 100:.2f},"
        f"2026-03-{n % 28 + 1:02},Invoice {n}\n"
        for n in range(1, count + 1)
    ]


def race(bench: Bench, files: list[list[str]], *scripts: str) -> list[float]:
    """The seconds that eoio takes for these files of rows, and then psql for each script."""
    lab = bench.lab
    rows = sum(map(len, files))
    job = lab.root / "database.ini"
    (lab.root / "load.sql").write_text(INSERT)
    with Postgres("") as server:
        psql = [program("psql"), "-Xq", "-vON_ERROR_STOP=1", server.database("shop"), "-f"]
        commands = {"eoio": [lab.eoio, "run", job]}
        for name, script in ((f"psql-{n}", script) for n, script in enumerate(scripts)):
            (lab.root / name).write_text(script)
            commands[name] = [*psql, lab.root / name]
        job.write_text(
            "[job]\nname = BENCH\nstate = state\n[sequence]\npattern = {seq}.csv\n"
            "[staging]\nurl = staging\nready = rename\n[target]\nsql = load.sql\nrows = csv\n"
            f"odbc = Driver=PostgreSQL Unicode;Server=127.0.0.1;Port={server.port};"
            "Database=shop;UID=shop\n"
            + "".join(f"column.{name} = {name}\n" for name in HEADINGS.strip().split(","))
        )

        def once(tool: str) -> float:
            lab.clear()
            for number, lines in enumerate(files, 1):
                (lab.staging / f"{number}.csv").write_text(HEADINGS + "".join(lines))
                os.utime(lab.staging / f"{number}.csv", (LONG_AGO, LONG_AGO))
            fresh = "DROP TABLE IF EXISTS payments, eoio_deliveries; CHECKPOINT; SET ROLE shop"
            server.sql(f"{fresh}; CREATE TABLE {TABLE}", "shop")
            os.sync()
            seconds = bench.execute(tool, [commands[tool]])
            if server.sql("SELECT count(*), max(id) FROM payments", "shop") != f"{rows}|{rows}":
                raise AssertionError(f"{tool} has not loaded each row once")
            return seconds

        rounds = [[once(tool) for tool in commands] for _ in range(bench.runs)]
    return [statistics.median(times) for times in zip(*rounds)]


def copy(bench: Bench, number: int) -> str:
    return f"\\copy payments FROM '{bench.lab.staging}/{number}.csv' CSV HEADER\n"


def small(bench: Bench) -> str:
    """psql commits each file. It removes none, and keeps no record of what it has loaded."""
    count, each = 10_000 // bench.shrink, 3
    lines = payments(count * each)
    files = [lines[at : at + each] for at in range(0, len(lines), each)]

    def insert(file: list[str]) -> str:
        values = ", ".join(str(tuple(line.strip().split(","))) for line in file)
        return f"INSERT INTO payments VALUES {values};\n"

    copies = "".join(copy(bench, n) for n in range(1, count + 1))
    own, copied, inserted = race(bench, files, copies, "".join(map(insert, files)))
    return (
        f"{count:,} files of {each} rows into PostgreSQL: eoio {count / own:.0f} files/s, "
        f"psql with a \\copy for each {count / copied:.0f} (eoio {copied / own:.2f}x), "
        f"and with a ready-made INSERT {count / inserted:.0f} (eoio {inserted / own:.2f}x)"
    )


def large(bench: Bench) -> str:
    count = 1_000_000 // bench.shrink
    own, peer = race(bench, [payments(count)], copy(bench, 1))
    return (
        f"A CSV file of {count:,} rows into PostgreSQL: eoio {own:.2f} s, "
        f"\\copy {peer:.2f} s (eoio takes {own / peer:.2f}x as long)"
    )


ROWS: dict[str, Callable[[Bench], str]] = {"database-small": small, "database-large": large}
