"""`eoio serve` on a free port, for what times its answers."""

import subprocess
import urllib.request
from contextlib import contextmanager
from pathlib import Path
from typing import Callable, Iterator


@contextmanager
def served(eoio: Path | str, job: str) -> Iterator[Callable[[str], bytes]]:
    """Gives a function that fetches a path as an operator."""
    command = [eoio, "serve", job, "--listen", "127.0.0.1:0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            server.stdout.readline()
            url, token = server.stdout.readline().split()[1].split("#token=")
            client = urllib.request.build_opener(urllib.request.ProxyHandler({}))
            client.addheaders = [("Authorization", "Bearer " + token)]
            yield lambda path: client.open(url + path).read()
        finally:
            server.terminate()
