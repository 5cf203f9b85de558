"""Two OpenSSH servers on loopback, links to them, and a witness of what arrives."""

import ctypes
import getpass
import hashlib
import os
import random
import shutil
import socket
import struct
import subprocess
import tempfile
import threading
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Callable

IN_CREATE, IN_MOVED_TO = 0x100, 0x80


@dataclass
class Link:
    staging_port: int
    target_port: int


@dataclass
class Load:
    files: int
    size: int
    lanes: int = 1

    def names(self) -> list[str]:
        """Padded, so that tools which sort by name get the order right too."""
        each = self.files // self.lanes
        return [f"l{lane}_{n:07}.dat" for lane in range(self.lanes) for n in range(1, each + 1)]


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


class Lab:
    def __init__(self, build: Path) -> None:
        self.eoio = build.resolve() / "eoio"
        self.proxy = build.resolve() / "delay_proxy"
        self.root = Path(tempfile.mkdtemp(prefix="bench-", dir=build.resolve()))
        self.staging, self.target = self.root / "staging", self.root / "target"
        self.spool, self.state = self.root / "spool", self.root / "state"
        self.key, self.known_hosts = self.root / "key", self.root / "known_hosts"
        self.user = getpass.getuser()
        self.links: dict[float, Link] = {}
        self.new_state: Callable[[], str] = lambda: "state"  # Asked once for each job file.
        self.children: list[subprocess.Popen] = []

    def __enter__(self) -> "Lab":
        for name in ("key", "host"):
            keygen = ["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", self.root / name]
            subprocess.run(keygen, check=True)
        if os.geteuid() == 0:
            os.makedirs("/run/sshd", exist_ok=True)
        self.loopback = Link(self.start_sshd(), self.start_sshd())
        return self

    def __exit__(self, *_: object) -> None:
        for child in self.children:
            child.terminate()
            child.wait()
        shutil.rmtree(self.root)

    def trust(self, port: int) -> int:
        with self.known_hosts.open("a") as known:
            known.write(f"[127.0.0.1]:{port} {(self.root / 'host.pub').read_text()}")
        return port

    def start_sshd(self) -> int:
        port = free_port()
        config = self.root / f"sshd-{port}"
        config.write_text(
            f"ListenAddress 127.0.0.1:{port}\nHostKey {self.root}/host\n"
            f"AuthorizedKeysFile {self.key}.pub\nPasswordAuthentication no\nUsePAM no\n"
            "StrictModes no\nPidFile none\nSubsystem sftp internal-sftp\n"
        )
        command = ["/usr/sbin/sshd", "-D", "-f", config, "-E", f"{config}.log"]
        self.children.append(subprocess.Popen(command))
        while not is_listening(port):
            if self.children[-1].poll() is not None:
                raise RuntimeError(Path(f"{config}.log").read_text())
            time.sleep(0.02)
        return self.trust(port)

    def start_proxy(self, port: int, round_trip: float) -> int:
        command = [self.proxy, str(port), str(round(round_trip * 500_000))]
        self.children.append(subprocess.Popen(command, stdout=subprocess.PIPE))
        return self.trust(int(self.children[-1].stdout.readline()))

    def slow_link(self, round_trip: float) -> Link:
        ports = (self.loopback.staging_port, self.loopback.target_port)
        if round_trip not in self.links:
            self.links[round_trip] = Link(*(self.start_proxy(port, round_trip) for port in ports))
        return self.links[round_trip]

    def clear(self) -> None:
        for folder in (self.staging, self.target, self.spool, self.state):
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir()

    def stage(self, load: Load) -> dict[str, bytes]:
        """Writes random files in random order, and returns their hashes."""
        chance = random.Random(1)
        hashes = {}
        for name in chance.sample(load.names(), load.files):
            data = os.urandom(load.size)
            (self.staging / name).write_bytes(data)
            os.utime(self.staging / name, (0, 1))  # No claim lingers, so removal is timed too.
            hashes[name] = hashlib.sha256(data).digest()
        os.sync()
        return hashes

    def server(self, port: int, folder: Path) -> str:
        url = f"sftp://{self.user}@127.0.0.1:{port}{folder}"
        return f"url = {url}\nkey = key\nknown_hosts = known_hosts\n"

    def job(self, link: Link, more: str = "") -> Path:
        path = self.root / "job.ini"
        path.write_text(
            f"[job]\nname = BENCH\nstate = {self.new_state()}\n"
            "[sequence]\npattern = {lane}_{seq}.dat\n"
            f"[target]\n{self.server(link.target_port, self.target)}"
            f"[staging]\n{self.server(link.staging_port, self.staging)}ready = rename\n{more}"
        )
        return path


class Arrivals(threading.Thread):
    """Notes the order in which files show under their final names."""

    def __init__(self, folder: Path) -> None:
        super().__init__(daemon=True)
        libc = ctypes.CDLL(None)
        self.descriptor = libc.inotify_init1(os.O_NONBLOCK | os.O_CLOEXEC)
        libc.inotify_add_watch(self.descriptor, bytes(folder), IN_CREATE | IN_MOVED_TO)
        self.events = bytearray()
        self.over = threading.Event()
        self.start()

    def drain(self) -> None:
        try:
            while True:
                self.events += os.read(self.descriptor, 1 << 20)
        except BlockingIOError:
            pass

    def run(self) -> None:
        while not self.over.wait(0.1):
            self.drain()

    def finish(self) -> list[str]:
        self.over.set()
        self.join()
        self.drain()
        os.close(self.descriptor)
        names, at = [], 0
        while at < len(self.events):
            size = struct.unpack_from("iIII", self.events, at)[3]
            at += 16 + size
            names.append(self.events[at - size : at].rstrip(b"\0").decode())
        # The second is how a current rclone names a file that it is writing.
        return [name for name in names if not name.startswith(".") and ".partial" not in name]


def check_delivery(lab: Lab, load: Load, hashes: dict[str, bytes], arrived: list[str]) -> None:
    def lane(name: str) -> int:
        return int(name[1:].split("_")[0])

    if sorted(arrived, key=lane) != load.names():
        raise AssertionError("the files did not arrive once each and in order")
    left = [name for name in os.listdir(lab.staging) if not name.startswith(".eoio-owner")]
    if left or len(os.listdir(lab.target)) != load.files:
        raise AssertionError("something was left behind")
    for name, digest in hashes.items():
        if hashlib.sha256((lab.target / name).read_bytes()).digest() != digest:
            raise AssertionError(f"{name} arrived with other bytes")
