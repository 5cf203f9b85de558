"""Processes that share jobs in PostgreSQL: how soon one takes over, and what more bring."""

import os
import random
import shutil
import signal
import statistics
import subprocess
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from typing import Callable

from lab import Arrivals, Lab
from support.hosts import Host, Job, holders, wait_for
from support.postgres import Postgres
from timing import Bench, busy_seconds

GROUPS = 10
STRIKES = 100
BURST = 60
JOBS = 100
CROWD = 500


class Receiver(threading.Thread):
    """Takes each file away, so that a second copy would find its name free."""

    def __init__(self, job: Job) -> None:
        super().__init__(daemon=True)
        self.job = job
        self.arrivals = Arrivals(job.target)
        self.times: dict[int, float] = {}
        self.damaged: list[str] = []
        self.over = threading.Event()
        self.start()

    def run(self) -> None:
        while not self.over.wait(0.01):
            for path in self.job.target.glob("[0-9]*"):
                self.times[int(path.stem)] = time.monotonic()
                if path.read_text() != self.job.contents(int(path.stem)):
                    self.damaged.append(path.name)
                path.unlink()

    def last_number(self) -> int:
        waiting = [int(path.stem) for path in self.job.target.glob("[0-9]*")]
        return max([*waiting, *self.times])

    def await_number(self, number: int) -> None:
        wait_for(lambda: number in self.times, f"number {number} of {self.job.name}", 60)


def check(lab: Lab, job: Job, arrivals: Arrivals) -> None:
    if arrivals.finish() != [f"{number}.txt" for number in range(1, job.staged + 1)]:
        raise AssertionError(f"the files of {job.name} did not arrive once each and in order")
    subprocess.run([lab.eoio, "audit", "verify", job.file], check=True, stdout=subprocess.DEVNULL)


def strike(lab: Lab, hosts: list[Host], receiver: Receiver, kind: str, wait: float) -> float:
    """The seconds from the strike until the successor's first file has arrived."""
    job = receiver.job
    pid = holders(lab.eoio, [job])[0]
    holder = next(host for host in hosts if host.process.pid == pid)
    job.stage(BURST)
    time.sleep(wait)
    holder.process.send_signal({"kill": signal.SIGKILL, "freeze": signal.SIGSTOP}[kind])
    struck = time.monotonic()
    os.waitid(os.P_PID, pid, os.WSTOPPED | os.WEXITED | os.WNOWAIT)
    first = receiver.last_number() + 1
    job.stage(1)
    receiver.await_number(first)
    seconds = receiver.times[first] - struck
    job.stage(BURST)
    if kind == "kill":
        holder.kill()
        holder.start()
    else:
        holder.process.send_signal(signal.SIGCONT)
    receiver.await_number(job.staged)
    return seconds


def group(lab: Lab, job: Job, strikes: int) -> list[tuple[str, float]]:
    """Two hosts. A frozen one wakes while its successor delivers, and a killed one starts again."""
    chance, receiver, results = random.Random(job.name), Receiver(job), []
    with ExitStack() as stack:
        folders = [job.file.parent / f"{job.name}{letter}".lower() for letter in "ab"]
        hosts = [stack.enter_context(Host(lab.eoio, [job], folder, True)) for folder in folders]
        try:
            job.stage(1)
            receiver.await_number(1)
            for _ in range(strikes):
                time.sleep(chance.uniform(1, 3))
                kind = chance.choice(["kill", "freeze"])
                results.append((kind, strike(lab, hosts, receiver, kind, chance.uniform(0, 0.15))))
        except RuntimeError as problem:
            logs = "".join(f"\n{host.log}:\n{host.log.read_text()[-2000:]}" for host in hosts)
            raise RuntimeError(f"{problem}{logs}") from None
    receiver.over.set()
    receiver.join()
    check(lab, job, receiver.arrivals)
    if receiver.damaged:
        raise AssertionError(f"{receiver.damaged} of {job.name} arrived with other bytes")
    return results


def failover(bench: Bench) -> str:
    lab, root = bench.lab, bench.lab.root / "failover"
    each = max(1, STRIKES // GROUPS // bench.shrink)
    with Postgres(settings="") as server, ThreadPoolExecutor(GROUPS) as pool:
        jobs = [Job(root / f"G{n}", server.database(f"group{n}")) for n in range(GROUPS)]
        results = sum(pool.map(lambda job: group(lab, job, each), jobs), [])
    shutil.rmtree(root)

    def told(*kinds: str) -> str:
        times = [seconds for kind, seconds in results if kind in kinds]
        return f"{statistics.median(times):.1f} s in the median and {max(times):.1f} s at worst"

    return (
        f"{len(results)} kills and freezes, {sum(job.staged for job in jobs):,} files: the next "
        f"file arrived after {told('kill', 'freeze')} (kills {told('kill')}; freezes "
        f"{told('freeze')})"
    )


def is_spread(lab: Lab, jobs: list[Job], count: int) -> bool:
    time.sleep(0.5)
    held = Counter(holders(lab.eoio, jobs))
    return None not in held and len(held) == count and max(held.values()) <= len(jobs) // count + 1


def share(lab: Lab, server: Postgres, root: Path, count: int, files: int) -> str:
    url = server.database(f"share{count}")
    jobs = [Job(root / f"J{n}", url, "1s") for n in range(JOBS)]
    for job in jobs:  # Under another name, so that all can come at one moment.
        staging, job.staging = job.staging, job.staging.with_name("coming")
        job.staging.mkdir()
        job.stage(files)
        job.staging = staging
    with ExitStack() as stack:
        for n in range(count):
            stack.enter_context(Host(lab.eoio, jobs, root / f"host{n}", False))
        wait_for(lambda: is_spread(lab, jobs, count), "the jobs to spread")
        arrivals = [Arrivals(job.target) for job in jobs]
        os.sync()
        start, busy = time.monotonic(), busy_seconds()
        for job in jobs:
            for path in job.staging.with_name("coming").iterdir():
                path.rename(job.staging / path.name)
        for job in jobs:
            wait_for((job.target / f"{files}.txt").exists, f"the files of {job.name}")
        seconds, busy = time.monotonic() - start, busy_seconds() - busy
        connections = server.sql(
            f"SELECT count(*) FROM pg_stat_activity WHERE usename = 'share{count}'"
        )
    for job, witness in zip(jobs, arrivals):
        check(lab, job, witness)
    shutil.rmtree(root)
    return (
        f"{count}: {JOBS * files / seconds:.0f} files/s on {connections} connections, "
        f"with {busy / seconds:.1f} cores busy"
    )


def processes(bench: Bench) -> str:
    files, root = max(1, 200 // bench.shrink), bench.lab.root / "processes"
    with Postgres(settings="") as server:
        cells = [share(bench.lab, server, root, count, files) for count in (1, 2, 4)]
    return f"{JOBS} local jobs with {files} x 4 KiB each, by processes: " + "; ".join(cells)


def takeover(bench: Bench) -> str:
    """Two processes share a crowd of jobs. One freezes, and each of its jobs gets a file."""
    lab, root = bench.lab, bench.lab.root / "takeover"
    with Postgres(settings="") as server, ExitStack() as stack:
        url = server.database("takeover")
        jobs = [Job(root / f"J{n}", url, "10s") for n in range(max(2, CROWD // bench.shrink))]
        frozen, _ = (stack.enter_context(Host(lab.eoio, jobs, root / n, False)) for n in "ab")
        wait_for(lambda: is_spread(lab, jobs, 2), "the jobs to spread")
        time.sleep(5)
        pids = holders(lab.eoio, jobs)
        orphans = [job for job, pid in zip(jobs, pids) if pid == frozen.process.pid]
        frozen.process.send_signal(signal.SIGSTOP)
        struck = time.time()
        for job in orphans:
            job.stage(1)
        for job in orphans:
            wait_for((job.target / "1.txt").exists, f"the file of {job.name}")
        times = [(job.target / "1.txt").stat().st_ctime - struck for job in orphans]
    shutil.rmtree(root)
    return (
        f"{len(orphans)} jobs of a frozen holder: the first delivered after {min(times):.1f} s, "
        f"and the last after {max(times):.1f} s"
    )


ROWS: dict[str, Callable[[Bench], str]] = {
    "failover": failover,
    "processes": processes,
    "takeover": takeover,
}
