"""Jobs between local folders with their stores in PostgreSQL, and processes that share them."""

import json
import os
import signal
import subprocess
import time
from pathlib import Path
from typing import Callable


def wait_for(condition: Callable[[], object], what: str, seconds: float = 120) -> None:
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            raise RuntimeError(f"gave up waiting for {what}")
        time.sleep(0.02)


class Job:
    def __init__(self, folder: Path, url: str, interval: str = "100ms") -> None:
        self.name = folder.name
        self.staging, self.target, self.file = folder / "in", folder / "out", folder / "job.ini"
        self.staged = 0
        self.staging.mkdir(parents=True)
        self.target.mkdir()
        self.file.write_text(
            f"[job]\nname = {self.name}\nstate = {url}\n\n[staging]\nurl = in\nready = rename\n"
            f"interval = {interval}\n\n[sequence]\npattern = {{seq}}.txt\n\n[target]\nurl = out\n"
        )

    def contents(self, number: int) -> str:
        return f"{self.name} payment {number}\n".ljust(4096, ".")

    def stage(self, count: int) -> None:
        """The first comes last, so that delivery has them all before it."""
        for number in range(self.staged + count, self.staged, -1):
            part = self.staging / ".part"
            part.write_text(self.contents(number))
            os.utime(part, (0, 1))  # The claim on a fresh file would linger.
            part.rename(self.staging / f"{number}.txt")
        self.staged += count


def holders(eoio: Path, jobs: list[Job]) -> list[int | None]:
    """The process id of each job's holder."""
    done = subprocess.run([eoio, "status", "--json", *(j.file for j in jobs)], capture_output=True)
    return [(status.get("holder") or {}).get("pid") for status in json.loads(done.stdout)]


class Host:
    """One `eoio watch`, with FOLDER for all that is local to it. Use it in a `with`.

    If it is `apart`, it has a host name of its own, so the others cannot see that it has died."""

    def __init__(self, eoio: Path, jobs: list[Job], folder: Path, apart: bool) -> None:
        self.command = [eoio, "watch", *(job.file for job in jobs)]
        if apart:
            script = 'hostname "$0" && exec "$@"'
            self.command[:0] = ["unshare", "-ru", "sh", "-c", script, folder.name]
        self.folder = folder
        self.log = folder / "log"
        folder.mkdir(parents=True, exist_ok=True)

    def __enter__(self) -> "Host":
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.process.send_signal(signal.SIGCONT)
        self.process.terminate()
        try:
            self.process.wait(30)
        finally:
            self.kill()

    def start(self) -> None:
        with self.log.open("a") as log:
            environment = os.environ | {"TMPDIR": str(self.folder)}
            self.process = subprocess.Popen(self.command, stderr=log, env=environment)

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()
