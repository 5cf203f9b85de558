"""Stands for the folder tests/support, so that its modules can be imported as support.NAME."""

from pathlib import Path

__path__ = [str(Path(__file__).resolve().parents[1] / "support")]
