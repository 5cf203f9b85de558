"""Private PostgreSQL servers on loopback, for tests, benchmarks and the demo.

Run as a program, it keeps servers for its caller, under the folder that it is given. Each line of
input is a JSON array: a server's port, a method and its arguments. Each answer is one line, and all
servers go when the input ends.
"""

import ctypes
import fcntl
import json
import os
import pwd
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, suppress
from pathlib import Path

PR_SET_PDEATHSIG = 1
LIBC = ctypes.CDLL(None)
# PostgreSQL refuses to run as root.
ACCOUNT = pwd.getpwnam("nobody") if os.geteuid() == 0 else None
# No PG* variable of the caller's may lead to another server.
ENVIRONMENT = {"PATH": "/usr/bin:/bin", "LC_ALL": "C"}
SMALL = """
shared_buffers = 16MB
min_wal_size = 4MB
max_wal_size = 256MB
wal_keep_size = 64MB
wal_init_zero = off
wal_retrieve_retry_interval = 100ms
"""
# The superuser comes in only through the socket in the server's own folder.
ACCESS = """
local all all trust
local replication all trust
host all postgres all reject
host all +with_password all scram-sha-256
host all all all trust
"""


def program(name: str) -> Path:
    found = Path("/usr/lib/postgresql").glob(f"*/bin/{name}")
    newest = max(found, key=lambda path: float(path.parts[-3]), default=None)
    if not newest:
        raise RuntimeError(f"{name} is not installed: it is in the package postgresql")
    return newest


def hand_over(path: Path) -> None:
    if ACCOUNT:
        subprocess.run(["chown", "-R", f"{ACCOUNT.pw_uid}:{ACCOUNT.pw_gid}", path], check=True)


def private_folder(parent: str = "/tmp") -> Path:
    """Not under TMPDIR, which may be closed to the account, or too long for a socket's name."""
    folder = Path(tempfile.mkdtemp(prefix="eoio-postgres-", dir=parent))
    hand_over(folder)
    return folder


def launch(command: list, folder: Path, **environment: str) -> subprocess.Popen:
    """As the account, with its output in FOLDER/log. It cannot outlive this process."""
    account = {"user": ACCOUNT.pw_uid, "group": ACCOUNT.pw_gid} if ACCOUNT else {}
    with (folder / "log").open("ab") as log:
        return subprocess.Popen(
            command,
            cwd=folder,
            env=ENVIRONMENT | environment,
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            extra_groups=[] if ACCOUNT else None,
            start_new_session=True,
            preexec_fn=lambda: LIBC.prctl(PR_SET_PDEATHSIG, signal.SIGQUIT),
            **account,
        )


def run(command: list, folder: Path) -> None:
    if launch(command, folder).wait():
        raise RuntimeError((folder / "log").read_text())


def reserve_port() -> socket.socket:
    """Bound but never listening, it keeps others off the port while its server is down."""
    holder = socket.socket()
    holder.bind(("127.0.0.1", 0))
    holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    return holder


def children_of(parent: int) -> list[int]:
    found = []
    for name in filter(str.isdigit, os.listdir("/proc")):
        with suppress(OSError, IndexError):
            if int(Path(f"/proc/{name}/stat").read_text().rpartition(")")[2].split()[1]) == parent:
                found.append(int(name))
    return found


def is_alive(pid: int) -> bool:
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][:1] not in "ZX"
    except OSError:
        return False


def template() -> Path:
    """A new cluster. It is kept in the build folder, since a copy is far cheaper than initdb."""
    initdb = program("initdb")
    build = Path(os.environ.get("BUILD", Path(__file__).resolve().parents[2] / "build"))
    kept = build.resolve() / f"postgres-{initdb.parts[-3]}-{os.geteuid()}"
    build.mkdir(parents=True, exist_ok=True)
    with open(f"{kept}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not kept.exists():
            folder = private_folder()
            try:
                options = "-U postgres -A trust -E UTF8 --no-locale --no-sync --wal-segsize=1"
                run([initdb, *options.split(), "data"], folder)
                shutil.rmtree(f"{kept}.new", ignore_errors=True)
                shutil.copytree(folder / "data", f"{kept}.new")
                os.rename(f"{kept}.new", kept)
            finally:
                shutil.rmtree(folder)
    return kept


class Postgres:
    """Use it in a `with`. `settings` are lines of postgresql.conf; commits are durable."""

    def __init__(
        self, settings: str = SMALL, primary: "Postgres | None" = None, parent: str = "/tmp"
    ) -> None:
        self.settings, self.primary = settings, primary
        self.process: subprocess.Popen | None = None
        self.wrapper: list[str] = []
        self.exits = ExitStack()
        self.holder = reserve_port()
        self.port = self.holder.getsockname()[1]
        self.folder = private_folder(parent)
        self.data = self.folder / "data"

    def __enter__(self) -> "Postgres":
        try:
            self.create()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self.exits.close()
        self.end(signal.SIGQUIT)
        shutil.rmtree(self.folder)
        self.holder.close()

    def create(self) -> None:
        if self.primary:
            options = "-D data --write-recovery-conf --checkpoint=fast --no-sync --no-manifest"
            run([program("pg_basebackup"), *self.primary.login(), *options.split()], self.folder)
        else:
            subprocess.run(["cp", "-r", template(), self.data], check=True)
            (self.data / "pg_hba.conf").write_text(ACCESS)
        (self.data / "postgresql.conf").write_text(
            f"listen_addresses = '127.0.0.1'\nport = {self.port}\n"
            f"unix_socket_directories = '{self.folder}'\ndynamic_shared_memory_type = mmap\n"
            f"{self.settings}\n"
        )
        hand_over(self.data)
        self.resume()
        if not self.primary:
            self.sql("CREATE ROLE with_password")

    def login(self) -> list[str]:
        return ["-h", str(self.folder), "-p", str(self.port), "-U", "postgres"]

    def sql(self, statements: str, database: str = "postgres") -> str:
        """As the superuser. Returns the rows, with | between their columns."""
        command = [program("psql"), *self.login(), "-XAtq", "-vON_ERROR_STOP=1", "-d", database]
        done = subprocess.run(
            command, input=statements, env=ENVIRONMENT, capture_output=True, text=True
        )
        if done.returncode:
            raise RuntimeError(done.stderr)
        return done.stdout.removesuffix("\n")

    def url(self, name: str, port: int = 0) -> str:
        return f"postgresql://{name}@127.0.0.1:{port or self.port}/{name}"

    def database(self, name: str) -> str:
        """Makes an ordinary role and a database that it owns, both `name`. Returns the URL."""
        self.sql(f'CREATE ROLE "{name}" LOGIN; CREATE DATABASE "{name}" OWNER "{name}"')
        return self.url(name)

    def is_ready(self) -> bool:
        with suppress(FileNotFoundError):
            lines = (self.data / "postmaster.pid").read_text().split("\n")
            return len(lines) > 7 and int(lines[0]) == self.process.pid and "ready" in lines[7]
        return False

    def resume(self) -> None:
        self.process = launch([*self.wrapper, program("postgres"), "-D", self.data], self.folder)
        while not self.is_ready():
            if self.process.poll() is not None:
                raise RuntimeError((self.folder / "log").read_text())
            time.sleep(0.01)

    def signal_all(self, number: int) -> list[int]:
        """The first process stands still meanwhile, so that it starts and reaps no others."""
        self.process.send_signal(signal.SIGSTOP)
        os.waitid(os.P_PID, self.process.pid, os.WSTOPPED | os.WEXITED | os.WNOWAIT)
        others = children_of(self.process.pid)
        for pid in (*others, self.process.pid):
            os.kill(pid, number)
        return others

    def end(self, number: int) -> None:
        if self.process and self.process.poll() is None:
            self.thaw()
            self.process.send_signal(number)
            self.process.wait()

    def stop(self) -> None:
        self.end(signal.SIGINT)

    def kill(self) -> None:
        others = self.signal_all(signal.SIGKILL)
        self.process.wait()
        while any(map(is_alive, others)):
            time.sleep(0.01)
        # Only a server that ends by itself, or starts again, gives its shared memory back.
        segment = (self.data / "postmaster.pid").read_text().split("\n")[6].split()[1]
        LIBC.shmctl(int(segment), 0, None)

    def freeze(self) -> None:
        self.signal_all(signal.SIGSTOP)

    def thaw(self) -> None:
        self.signal_all(signal.SIGCONT)

    def catch_up(self) -> None:
        """Waits until this replica has all that its primary has committed."""
        end = self.primary.sql("SELECT pg_current_wal_flush_lsn()")
        while self.sql(f"SELECT pg_last_wal_replay_lsn() >= '{end}'") != "t":
            time.sleep(0.02)

    def promote(self) -> None:
        if self.sql("SELECT pg_promote(true, 600)") != "t":
            raise RuntimeError((self.folder / "log").read_text())

    def use_tls(self, certificate: str) -> None:
        shutil.copy(certificate, self.data / "server.pem")
        (self.data / "server.pem").chmod(0o600)
        hand_over(self.data / "server.pem")
        with (self.data / "postgresql.conf").open("a") as settings:
            settings.write("ssl = on\nssl_cert_file = 'server.pem'\nssl_key_file = 'server.pem'\n")
        (self.data / "pg_hba.conf").write_text(ACCESS.replace("host ", "hostssl "))
        self.stop()
        self.resume()

    def add_small_disk(self) -> None:
        """A tmpfs that only the server sees. Having mounted it as root, it must cease to be."""
        mount = "mkdir disk && mount -t tmpfs -o size=24m none disk"
        script = f'{mount} && exec unshare --map-user=1 --map-group=1 "$@"'
        self.stop()
        self.wrapper = ["unshare", "-rm", "sh", "-c", script, "sh"]
        self.resume()
        self.sql(f"CREATE TABLESPACE small LOCATION '{self.folder}/disk'")

    def add_pgbouncer(self, mode: str, role: str) -> int:
        port = self.exits.enter_context(reserve_port()).getsockname()[1]
        folder = self.folder / f"pgbouncer-{port}"
        folder.mkdir()
        (folder / "users").write_text(f'"{role}" ""\n')
        (folder / "settings").write_text(
            f"[databases]\n* = host=127.0.0.1 port={self.port}\n[pgbouncer]\n"
            f"listen_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\n"
            f"auth_type = trust\nauth_file = users\npool_mode = {mode}\n"
        )
        hand_over(folder)
        process = launch(["/usr/sbin/pgbouncer", "settings"], folder)
        self.exits.callback(process.wait)
        self.exits.callback(process.kill)
        while "process up" not in (folder / "log").read_text():
            if process.poll() is not None:
                raise RuntimeError((folder / "log").read_text())
            time.sleep(0.01)
        return port


def serve(parent: str) -> None:
    servers: dict[int, Postgres] = {}
    with ExitStack() as stack:
        for line in sys.stdin:
            number, method, *arguments = json.loads(line)
            try:
                if method in ("start", "replica"):
                    primary = servers[number] if method == "replica" else None
                    server = stack.enter_context(Postgres(SMALL + arguments[0], primary, parent))
                    servers[server.port] = server
                    answer = {"port": server.port, "folder": str(server.folder)}
                    answer["psql"] = str(program("psql"))
                else:
                    answer = {"value": getattr(servers[number], method)(*arguments)}
            except (RuntimeError, OSError) as problem:
                answer = {"error": str(problem)}
            print(json.dumps(answer), flush=True)


if __name__ == "__main__":
    for ending in (signal.SIGTERM, signal.SIGHUP, signal.SIGINT):
        signal.signal(ending, lambda *_: sys.exit(1))
    serve(sys.argv[1])
