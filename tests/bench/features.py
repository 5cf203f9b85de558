"""What each optional part of a job costs, beside a plain job. The folders are local."""

import functools
import gzip
import hashlib
import os
import random
import shutil
import statistics
import subprocess
import tempfile
import time
import zipfile
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Callable, Iterator

from lab import Arrivals, Load
from timing import KIB, MIB, Bench

LONG_AGO = 1_000_000_000  # So that no claim lingers.
Step = Callable[[Path, Path], object]  # From one file to another.


@dataclass(frozen=True)
class Feature:
    """The files are 1.csv, 2.csv and so on. Each name here is a template of that number."""

    sections: str = ""
    target: str = ""  # More lines for [target].
    sequence: str = "pattern = {seq}.csv"
    staged: str = "{}.csv"
    delivered: tuple[str, ...] = ("target/{}.csv",)
    trigger: str = ""
    pack: Step = os.link  # Makes the staged file from the plain one.
    read: Callable[[Path], IO[bytes]] = functools.partial(open, mode="rb")


def digest(file: IO[bytes]) -> bytes:
    with file:
        hashed = hashlib.sha256()
        while block := file.read(MIB):
            hashed.update(block)
    return hashed.digest()


class Payments:
    """Numbered CSV files, which compress about as real ones do. They are made once for all rows."""

    def __init__(self, folder: Path, load: Load) -> None:
        chance = random.Random(1)
        text = "".join(
            f"DE{chance.randrange(10**20):020};{chance.randrange(10**6)};EUR;Invoice {n}\n"
            for n in range(40_000)
        ).encode()
        folder.mkdir()
        self.load = load
        self.paths = {n: folder / f"{n}.csv" for n in range(1, load.files + 1)}
        for n, path in self.paths.items():
            with path.open("wb") as file:
                file.write(f"HDR;{n}\n".encode())
                while (room := load.size - file.tell()) > 0:
                    start = chance.randrange(len(text) // 2)
                    file.write(text[start : start + room])
        self.digests = {n: digest(path.open("rb")) for n, path in self.paths.items()}

    def rate(self, seconds: float) -> str:
        if self.load.files == 1:
            return f"{self.load.size / MIB / seconds:.0f} MiB/s"
        return f"{self.load.files / seconds:.0f} files/s"

    def __str__(self) -> str:
        if self.load.files == 1:
            return f"{self.load.size / MIB:,.0f} MiB"
        return f"{self.load.files:,} x {self.load.size // KIB} KiB"


@functools.cache
def payments(root: Path, files: int, size: int) -> Payments:
    return Payments(root / f"payments-{files}-{size}", Load(files, size))


def small(bench: Bench, files: int = 2000) -> Payments:
    return payments(bench.lab.root, max(2, files // bench.shrink), 4 * KIB)


def large(bench: Bench) -> Payments:
    return payments(bench.lab.root, 1, 1024 * MIB // bench.shrink)


def write_job(bench: Bench, feature: Feature, staging: str = "url = staging") -> str:
    job = bench.lab.root / "feature.ini"
    job.write_text(
        f"[job]\nname = BENCH\nstate = state\n[staging]\n{staging}\nready = rename\n"
        f"[sequence]\n{feature.sequence}\n[target]\nurl = target\n{feature.target}\n"
        f"{feature.sections}\n"
    )
    return str(job)


def run(bench: Bench, job: str) -> float:
    return bench.execute("eoio", [[str(bench.lab.eoio), "run", job]])


def stage(bench: Bench, feature: Feature, files: Payments) -> None:
    bench.lab.clear()
    shutil.rmtree(bench.lab.root / "lake", ignore_errors=True)
    (bench.lab.root / "lake").mkdir()
    for n, plain in files.paths.items():
        staged = bench.lab.staging / feature.staged.format(n, partner=n % 100)
        staged.parent.mkdir(parents=True, exist_ok=True)
        feature.pack(plain, staged)
        os.utime(staged, (LONG_AGO, LONG_AGO))
    os.sync()


def deliver(bench: Bench, feature: Feature, files: Payments, job: str) -> float:
    """The seconds for one run, after which each file must be there once, whole and in its turn."""
    root = bench.lab.root
    arrivals = Arrivals(bench.lab.target)
    seconds = run(bench, job)
    arrived = [name for name in arrivals.finish() if (bench.lab.target / name).is_file()]
    expected = []
    for n, plain in files.digests.items():
        paths = [root / name.format(n, partner=n % 100) for name in feature.delivered]
        if any(digest(feature.read(path)) != plain for path in paths):
            raise AssertionError(f"file {n} arrived with other bytes")
        expected += paths + [root / feature.trigger.format(n)] * bool(feature.trigger)
    if arrived != [path.name for path in expected if path.parent == bench.lab.target]:
        raise AssertionError("the files did not arrive once each and in order")
    found = [path for name in ("staging", "target", "lake") for path in (root / name).rglob("*")]
    if {p for p in found if p.is_file() and not p.name.startswith(".eoio-owner")} != set(expected):
        raise AssertionError("something was left behind")
    return seconds


def timed(bench: Bench, files: Payments, once: Callable[[], float]) -> tuple[float, str]:
    """The large file goes only once, as it takes long and varies little."""
    bench.peak = 0
    seconds = statistics.median(once() for _ in range(bench.runs if files.load.files > 1 else 1))
    words = f"{files.rate(seconds)} in {bench.peak / KIB:.0f} MiB"
    bench.peak = 0
    return seconds, words


def measure(bench: Bench, feature: Feature, files: Payments) -> tuple[float, str]:
    def once() -> float:
        stage(bench, feature, files)
        return deliver(bench, feature, files, write_job(bench, feature))

    return timed(bench, files, once)


def plain_seconds(bench: Bench, files: Payments) -> float:
    if str(files) not in bench.known:
        bench.known[str(files)] = measure(bench, Feature(), files)[0]
    return bench.known[str(files)]


def beside_plain(bench: Bench, way: Callable[[Payments], tuple[float, str]]) -> str:
    cells = []
    for files in (small(bench), large(bench)):
        seconds, words = way(files)
        cells.append(f"{files}: {words} ({plain_seconds(bench, files) / seconds:.2f}x plain)")
    return "; ".join(cells)


def row(feature: Feature) -> Callable[[Bench], str]:
    return lambda bench: beside_plain(bench, lambda files: measure(bench, feature, files))


def plain(bench: Bench) -> str:
    cells = []
    for files in (small(bench), large(bench)):
        bench.known[str(files)], words = measure(bench, Feature(), files)
        cells.append(f"{files}: {words}")
    return "; ".join(cells)


ARCHIVE = Feature("[archive]\nkeep = 90d")


def resend(bench: Bench) -> str:
    """Times the command and the run together."""

    def once(files: Payments) -> float:
        job = write_job(bench, ARCHIVE)
        stage(bench, ARCHIVE, files)
        run(bench, job)
        for path in bench.lab.target.iterdir():
            path.unlink()
        ask = [str(bench.lab.eoio), "resend", job, f"1-{files.load.files}", "--reason", "restored"]
        return bench.execute("eoio", [ask]) + deliver(bench, ARCHIVE, files, job)

    return beside_plain(bench, lambda files: timed(bench, files, lambda: once(files)))


def gzip_file(source: Path, packed: Path) -> None:
    with source.open("rb") as file, gzip.open(packed, "wb", compresslevel=1) as into:
        shutil.copyfileobj(file, into, MIB)


def zip_file(source: Path, packed: Path) -> None:
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as into:
        into.write(source, source.name)


def read_zip(packed: Path) -> IO[bytes]:
    archive = zipfile.ZipFile(packed)
    (member,) = archive.namelist()
    return archive.open(member)


def unpacking(step: str, extension: str, pack: Step, more: str = "") -> Feature:
    return Feature(
        f"[content]\nunpack = {step}\n{more}",
        sequence=f"pattern = {{seq}}.csv.{extension}",
        staged=f"{{}}.csv.{extension}",
        pack=pack,
    )


def packing(step: str, extension: str, read: Callable, more: str = "") -> Feature:
    return Feature(more, f"pack = {step}", delivered=(f"target/{{}}.csv.{extension}",), read=read)


class Partner:
    """GnuPG at the other end, with a warm agent. It syncs nothing."""

    def __init__(self, bench: Bench, home: str, options: list[str]) -> None:
        self.bench = bench
        self.gpg = ["gpg", "--homedir", home, "--batch", "--yes", "--quiet", *options]
        self.gpg += ["--trust-model", "always", "--pinentry-mode", "loopback", "--passphrase", ""]
        self.sealing: list[float] = []
        self.opening: list[float] = []

    def call(self, *arguments: object) -> float:
        start = time.perf_counter()
        subprocess.run([*self.gpg, *map(str, arguments)], check=True, capture_output=True)
        return time.perf_counter() - start

    def seal(self, source: Path, packed: Path) -> None:
        """Times gpg both ways, on the very files that eoio gets."""
        opened = self.bench.lab.spool / "opened"
        self.sealing.append(self.call("-o", packed, "-u", "them@", "-r", "us@", "-se", source))
        self.opening.append(self.call("-o", opened, "--decrypt", packed))
        opened.unlink()

    def open(self, packed: Path) -> IO[bytes]:
        opened = self.bench.lab.spool / "opened"
        self.call("-o", opened, "--decrypt", packed)
        return opened.open("rb")


@contextmanager
def partner(bench: Bench, keys: str, options: list[str]) -> Iterator[Partner]:
    # A short path, for the agent's socket.
    with tempfile.TemporaryDirectory(prefix="gpg-") as home:
        them = Partner(bench, home, options)
        try:
            for name in ("us", "them"):
                parameters = Path(home, name)
                parameters.write_text(
                    f"%no-protection\n{keys}\nKey-Usage: sign\nSubkey-Usage: encrypt\n"
                    f"Name-Email: {name}@example.com\n"
                )
                them.call("--generate-key", parameters)
            them.call("-o", bench.lab.root / "us.key", "--export-secret-keys", "us@")
            them.call("-o", bench.lab.root / "them.key", "--export", "them@")
            yield them
        finally:
            subprocess.run(["gpgconf", "--homedir", home, "--kill", "gpg-agent"], check=True)


def pgp(bench: Bench, kind: str, options: list[str], loads: list[Payments]) -> str:
    keys = "[pgp]\nsecret_key = us.key\n{}_key = them.key"
    cells = []
    with partner(bench, kind, options) as them:
        for files in loads:
            inward = unpacking("pgp", "pgp", them.seal, keys.format("sender"))
            outward = packing("pgp", "pgp", them.open, keys.format("recipient"))
            races = [("in", inward, them.opening), ("out", outward, them.sealing)]
            for way, feature, calls in races:
                seconds, words = measure(bench, feature, files)
                gpg = statistics.mean(calls) * files.load.files
                calls.clear()
                cells.append(
                    f"{files} {way}: {words}, gpg {files.rate(gpg)} (eoio {gpg / seconds:.2f}x)"
                )
    return "; ".join(cells)


CURVE = "Key-Type: eddsa\nKey-Curve: ed25519\nSubkey-Type: ecdh\nSubkey-Curve: cv25519"
RSA = "Key-Type: rsa\nKey-Length: 3072\nSubkey-Type: rsa\nSubkey-Length: 3072"
# gpg at its quickest, and doing the same work as eoio. Its defaults compress, and use SHA-512.
ALIKE = ["-z", "0", "--digest-algo", "SHA256"]


FOLDERS = Feature(
    target="name = {lane}/{file}",
    sequence="pattern = {lane}/in/{seq}.csv\ngaps = ignore",
    staged="p{partner}/in/{}.csv",
    delivered=("target/p{partner}/{}.csv",),
)


def poll(bench: Bench) -> str:
    """Whole runs with nothing to do. The last one has to find a file in every folder."""
    lab = bench.lab
    files = small(bench, 500)
    feature = Feature(target="name = {file}", sequence=FOLDERS.sequence, staged="p{0}/in/{0}.csv")
    job = write_job(bench, feature, lab.server(bench.far.staging_port, lab.staging))

    def idle_run(folders: int) -> float:
        lab.clear()
        for n in range(1, folders + 1):
            (lab.staging / f"p{n}" / "in").mkdir(parents=True)
        run(bench, job)
        return statistics.median(run(bench, job) for _ in range(bench.runs))

    one, many = idle_run(1), idle_run(files.load.files)
    stage(bench, feature, files)
    busy = run(bench, job)
    if {int(p.stem): digest(p.open("rb")) for p in lab.target.iterdir()} != files.digests:
        raise AssertionError("the wrong files arrived")
    return (
        f"{files.load.files} folders LANE/in at 20 ms: an idle run takes {many:.2f} s with its "
        f"login ({one:.2f} s for one folder), and {busy:.1f} s with a file in each"
    )


ROWS: dict[str, Callable[[Bench], str]] = {
    "plain": plain,
    "archive": row(ARCHIVE),
    "resend": resend,
    "expect": row(Feature("[expect]\nby = mon-fri 10:00 Europe/Berlin\nsilence = 2h")),
    "pgp": lambda bench: pgp(bench, CURVE, ALIKE, [small(bench, 1000), large(bench)]),
    "pgp-defaults": lambda bench: pgp(bench, CURVE, [], [large(bench)]),
    "pgp-rsa": lambda bench: pgp(bench, RSA, ALIKE, [small(bench, 1000)]),
    "gzip-in": row(unpacking("gzip", "gz", gzip_file)),
    "gzip-out": row(packing("gzip", "gz", gzip.open)),
    "zip-in": row(unpacking("zip", "zip", zip_file)),
    "zip-out": row(packing("zip", "zip", read_zip)),
    "trigger": row(Feature(target="marker = {stem}.ok", trigger="target/{}.ok")),
    "folders": row(FOLDERS),
    "folders-poll": poll,
    "targets": row(
        Feature("[target.lake]\nurl = lake", delivered=("target/{}.csv", "lake/{}.csv"))
    ),
    "seq-from": row(Feature(sequence=r"seq_from = regex \AHDR.([0-9]+)")),
    "hours": row(Feature(target="hours = daily 00:00-12:00 UTC, daily 12:00-00:00 UTC")),
}
