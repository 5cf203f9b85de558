"""Runs a tool on staged files, and keeps its times and peak memory."""

import os
import statistics
import subprocess
import sys
import time
from dataclasses import dataclass, field

from lab import Arrivals, Lab, Link, Load, check_delivery
from tools import TOOLS, Commands

KIB, MIB = 1024, 1024 * 1024


def busy_seconds() -> float:
    """The processor time of the whole machine, so that of servers and proxies too."""
    with open("/proc/stat") as lines:
        user, nice, system, _, _, hard, soft = map(int, next(lines).split()[1:8])
    return (user + nice + system + hard + soft) / os.sysconf("SC_CLK_TCK")


@dataclass
class Bench:
    lab: Lab
    runs: int
    peers: list[str]
    far: Link
    shrink: int = 1  # Divides the sizes of the feature rows.
    peak: int = 0  # Of eoio in the present row, in KiB.
    known: dict[str, float] = field(default_factory=dict)

    def execute(self, tool: str, commands: Commands) -> float:
        memory = self.lab.root / "memory"
        start = time.perf_counter()
        for command in commands:
            timed = ["/usr/bin/time", "-f", "%M", "-o", str(memory), *command]
            done = subprocess.run(timed, capture_output=True, text=True)
            if done.returncode:
                raise RuntimeError(f"{tool} failed:\n{done.stdout[-2000:]}{done.stderr[-2000:]}")
        seconds = time.perf_counter() - start
        if tool in ("eoio", "eoio-chain"):
            self.peak = max(self.peak, int(memory.read_text()))
        return seconds

    def once(self, tool: str, link: Link, load: Load) -> float:
        self.lab.clear()
        hashes = self.lab.stage(load)
        commands = TOOLS[tool](self.lab, link, load)
        arrivals = Arrivals(self.lab.target)
        before = busy_seconds()
        seconds = self.execute(tool, commands)
        busy = busy_seconds() - before
        check_delivery(self.lab, load, hashes, arrivals.finish())
        print(f"  {tool}: {seconds:.2f} s, with {busy:.2f} s of CPU in all", file=sys.stderr)
        return seconds

    def medians(self, tools: list[str], link: Link, load: Load) -> dict[str, float]:
        """The tools take turns, so that a change in the machine's mood hits them all."""
        rounds = [[self.once(tool, link, load) for tool in tools] for _ in range(self.runs)]
        return {tool: statistics.median(times) for tool, times in zip(tools, zip(*rounds))}

    def alone(self, link: Link, load: Load) -> float:
        key = f"{link}{load}"
        if key not in self.known:
            self.known[key] = self.medians(["eoio"], link, load)["eoio"]
        return self.known[key]

    def race(self, link: Link, load: Load, own: str = "eoio", only: str = "") -> str:
        peers = [peer for peer in self.peers if peer.startswith(only)]
        seconds = self.medians([own, *peers], link, load)
        large = load.size >= MIB
        amount = load.files * load.size / MIB if large else load.files
        cells = [f"eoio {amount / seconds[own]:.1f} {'MiB' if large else 'files'}/s"]
        for peer in peers:
            ratio = seconds[peer] / seconds[own]
            cells.append(f"{peer} {amount / seconds[peer]:.1f} (eoio {ratio:.2f}x)")
        return ", ".join(cells)
