"""The commands by which each tool drains staging into the target, in order.

The peers get large requests, many of them in flight, and the fastest cipher. They sync nothing.
"""

import os
from typing import Callable

from lab import Lab, Link, Load

Commands = list[list[str]]
REQUEST = 255 * 1024


def ssh_options(lab: Lab) -> list[str]:
    known = f"-oUserKnownHostsFile={lab.known_hosts}"
    return ["-F", "none", "-i", str(lab.key), known, "-c", "aes128-gcm@openssh.com"]


def script(lab: Lab, name: str, lines: list[str]) -> str:
    (lab.root / name).write_text("\n".join(lines) + "\n")
    return str(lab.root / name)


def eoio(lab: Lab, link: Link, load: Load) -> Commands:
    return [[str(lab.eoio), "run", str(lab.job(link))]]


def eoio_with(lab: Lab, link: Link, after: str, line: str) -> Commands:
    job = lab.job(link)
    job.write_text(job.read_text().replace(f"{after}\n", f"{after}\n{line}\n"))
    return [[str(lab.eoio), "run", str(job)]]


def eoio_openssh(lab: Lab, link: Link, load: Load) -> Commands:
    return eoio_with(lab, link, "key = key", "ssh = openssh")


def eoio_libssh2(lab: Lab, link: Link, load: Load) -> Commands:
    return eoio_with(lab, link, "key = key", "ssh = libssh2")


def eoio_chain(lab: Lab, link: Link, load: Load) -> Commands:
    return eoio_with(lab, link, "[target]", "publish = chain")


def eoio_other(lab: Lab, link: Link, load: Load) -> Commands:
    """Another build of eoio, which $OTHER names."""
    return [[os.environ["OTHER"], "run", str(lab.job(link))]]


def lftp(lab: Lab, link: Link, load: Load) -> Commands:
    lines = [
        f"set sftp:connect-program 'ssh -a -x {' '.join(ssh_options(lab))}'",
        # Larger requests do not speed it up, and from 128 KiB they stall its uploads.
        "set cmd:fail-exit yes; set sftp:max-packets-in-flight 128; set xfer:buffer-size 4194304",
        f"open -u {lab.user}, sftp://127.0.0.1:{link.staging_port}",
        f"mirror --parallel=8 --no-perms --Remove-source-files {lab.staging} {lab.spool}",
        f"open -u {lab.user}, sftp://127.0.0.1:{link.target_port}",
        f"cd {lab.target}; lcd {lab.spool}",
    ]
    lines += [f"put {name} -o .part; mv .part {name}" for name in load.names()]
    return [["lftp", "--norc", "-f", script(lab, "lftp", lines)]]


def rclone(lab: Lab, link: Link, load: Load, program: str = "rclone") -> Commands:
    def remote(port: int, folder: object) -> str:
        login = f"user={lab.user},key_file='{lab.key}',shell_type=none,disable_hashcheck=true"
        speed = "set_modtime=false,chunk_size=255k,concurrency=128"
        return f":sftp,host=127.0.0.1,port={port},{login},{speed}:{folder}"

    order = ["--transfers", "1", "--check-first", "--order-by", "name"]
    ends = [remote(link.staging_port, lab.staging), remote(link.target_port, lab.target)]
    return [[program, "--config", str(lab.root / "rclone.conf"), "-q", "move", *order, *ends]]


def rclone_new(lab: Lab, link: Link, load: Load) -> Commands:
    """A later rclone than the system's, which $RCLONE names."""
    return rclone(lab, link, load, os.environ["RCLONE"])


def sftp_batch(lab: Lab, name: str, port: int, lines: list[str]) -> list[str]:
    options = ["-q", "-B", str(REQUEST), "-R", "16", "-P", str(port), *ssh_options(lab)]
    return ["sftp", *options, "-b", script(lab, name, lines), f"{lab.user}@127.0.0.1"]


def sftp(lab: Lab, link: Link, load: Load) -> Commands:
    get = [f"cd {lab.staging}", f"get * {lab.spool}", "rm *"]
    put = [f"cd {lab.target}", f"lcd {lab.spool}"]
    put += [f"put {name} .part\nrename .part {name}" for name in load.names()]
    return [
        sftp_batch(lab, "get", link.staging_port, get),
        sftp_batch(lab, "put", link.target_port, put),
    ]


TOOLS: dict[str, Callable[[Lab, Link, Load], Commands]] = {
    "eoio": eoio,
    "eoio-openssh": eoio_openssh,
    "eoio-libssh2": eoio_libssh2,
    "eoio-chain": eoio_chain,
    "eoio-other": eoio_other,
    "lftp": lftp,
    "rclone": rclone,
    "rclone-new": rclone_new,
    "sftp": sftp,
}
