"""The commands that pip installs, which start the programs inside this package."""

import os
import signal
import sys
from pathlib import Path
from typing import NoReturn

from . import _native
from ._engines import PACKAGED_DATABASE, vendor_folders


def _start(name: str) -> NoReturn:
    program = Path(_native.__file__).parent / "bin" / name
    path = [os.environ.get("LD_LIBRARY_PATH", ""), *vendor_folders()]
    if any(path):
        os.environ["LD_LIBRARY_PATH"] = ":".join(filter(None, path))
    if PACKAGED_DATABASE.exists() and not os.environ.get("DYNREDUCE_SYSTEM_CACHE"):
        os.environ["DYNREDUCE_SYSTEM_CACHE"] = str(PACKAGED_DATABASE)
    # Python ignores these, and the program would inherit that.
    for ignored in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(ignored, signal.SIG_DFL)
    os.execv(program, [name, *sys.argv[1:]])


def driver() -> NoReturn:
    _start("reduce_driver_online")


def cache() -> NoReturn:
    _start("dynreduce-cache")
