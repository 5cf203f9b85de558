"""Two processes share a job in a private PostgreSQL, and its holder is killed at work.

Usage: demo_failover.py EOIO"""

import os
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

from support.hosts import Host, Job, holders, wait_for
from support.postgres import Postgres

FILES = 500


def step(title: str) -> None:
    print(f"\n== {title}", flush=True)


def show(eoio: Path, job: Job, *words: str) -> int:
    print(f"$ eoio {' '.join(words)} {job.file.name}", flush=True)
    return subprocess.run([eoio, *words, job.file.name], cwd=job.file.parent).returncode


def arrived(job: Job) -> list[str]:
    return [name for name in os.listdir(job.target) if not name.startswith(".")]


def is_whole(job: Job) -> bool:
    return len(arrived(job)) == FILES and all(
        (job.target / f"{n}.txt").read_text() == job.contents(n) for n in range(1, FILES + 1)
    )


def demo(eoio: Path, stack: ExitStack) -> bool:
    work = Path(stack.enter_context(tempfile.TemporaryDirectory()))
    server = stack.enter_context(Postgres())
    job = Job(work / "PAYMENTS", server.database("eoio"))
    step(f"A job whose store is in a private PostgreSQL on port {server.port}")
    print(job.file.read_text(), end="")

    step("Two processes watch it. One holds it, and the other stands by")
    hosts = [stack.enter_context(Host(eoio, [job], work / name, False)) for name in "ab"]
    job.stage(10)
    wait_for(lambda: len(arrived(job)) == 10, "the first files")
    wait_for(lambda: all(host.log.read_text() for host in hosts), "both processes")
    show(eoio, job, "status")
    pid = holders(eoio, [job])[0]
    holder, standby = hosts if hosts[0].process.pid == pid else reversed(hosts)

    step(f"{FILES - 10} more files come, and the holder is killed while it delivers them")
    job.stage(FILES - 10)
    wait_for(lambda: len(arrived(job)) > 10, "more files")
    holder.kill()
    killed, count = time.monotonic(), len(arrived(job))
    print(f"$ kill -9 {pid}\n{count} of {FILES} files had arrived.")

    step("The other goes on")
    wait_for(lambda: len(arrived(job)) > count or count == FILES, "the other process")
    print(f"The next file arrived after {time.monotonic() - killed:.1f} s.")
    status = [eoio, "status", job.file]
    wait_for(lambda: is_whole(job), "all files")
    wait_for(lambda: subprocess.run(status, capture_output=True).returncode == 0, "an empty queue")
    print(standby.log.read_text(), end="")
    show(eoio, job, "status")
    print(f"All {FILES} files are on the target, byte for byte.")

    step("The audit log proves that each went once, and in order")
    return show(eoio, job, "audit", "verify") == 0 and holders(eoio, [job]) == [standby.process.pid]


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))
    with ExitStack() as exits:
        passed = demo(Path(sys.argv[1]).resolve(), exits)
    sys.exit(0 if passed else "The demo failed.")
