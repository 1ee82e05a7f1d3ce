"""Prints the devices, compilers, databases and threads that dynreduce finds, and why it passes over
any."""

import argparse
import platform
from pathlib import Path

from . import _native
from ._engines import offer_vendor_folders


def main() -> None:
    argparse.ArgumentParser(prog="python -m dynreduce", description=__doc__).parse_args()
    folder = Path(__file__).parent
    print(f"dynreduce {_native.version} in {folder}, with Python {platform.python_version()}")
    offer_vendor_folders()
    print(_native.survey().decode(errors="backslashreplace"), end="")


if __name__ == "__main__":
    main()
