"""The example receiver, which books but never answers while the file FOLDER/stall exists.

Usage: stalling_receiver.py FOLDER PORT
"""

import pathlib
import runpy
import sys
import threading

FOLDER = pathlib.Path(sys.argv[1])
EXAMPLE = runpy.run_path("jobs/receiver.py")


class Stalling(EXAMPLE["Receiver"]):
    def answer(self, key):
        if (FOLDER / "stall").exists():
            threading.Event().wait()
        super().answer(key)


EXAMPLE["serve"](FOLDER / "orders.db", sys.argv[2], Stalling)
