"""For wheel.sh: packs the wheel unless it would break a promise, and prints its path."""

import argparse
import contextlib
import json
import re
import shutil
import sqlite3
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from importlib.metadata import files
from pathlib import Path

# PyPI's limit for one file.
MOST_BYTES = 100_000_000
# What is compiled or copied into the wheel: its package at conda-forge, and at Debian. SQLite is in
# the public domain.
BUNDLED = {
    "cli11": "libcli11-dev",
    "fmt": "libfmt-dev",
    "nlohmann_json": "nlohmann-json3-dev",
    "zstd": "libzstd1",
}


def check_glibc(information: Path, databases: list[Path]) -> None:
    """auditwheel cannot see the CPU's kernels, which are shared objects inside the database."""
    promised = min(map(int, re.findall(r"manylinux_2_(\d+)", (information / "WHEEL").read_text())))
    for database in databases:
        with contextlib.closing(sqlite3.connect(database)) as connection:
            for signature, binary in connection.execute("SELECT signature, binary FROM kernels"):
                needed = max(map(int, re.findall(rb"GLIBC_2\.(\d+)", binary)), default=0)
                if needed > promised:
                    sys.exit(
                        f"the kernel '{signature}' needs glibc 2.{needed}, and the wheel's tag "
                        f"promises 2.{promised}; compile both with one toolchain"
                    )


def licence_files() -> Iterator[tuple[str, Path]]:
    for file in files("nanobind") or ():
        if file.name == "LICENSE":
            yield "nanobind", Path(file.locate())
    for name, debian_name in BUNDLED.items():
        found = list(Path("/usr/share/doc", debian_name).glob("copyright"))
        for record in Path(sys.prefix, "conda-meta").glob(f"{name}-[0-9]*.json"):
            package = Path(json.loads(record.read_text())["extracted_package_dir"])
            found = list(package.glob("info/licenses/*.*")) + list(
                package.glob("info/licenses/LICENSE")
            )
        if not found:
            print(f"the wheel lacks the licence of {name}, which was not found", file=sys.stderr)
        yield from ((name, file) for file in found)


def add_licences(information: Path) -> None:
    folder = information / "licenses" / "bundled"
    folder.mkdir(parents=True, exist_ok=True)
    for name, file in licence_files():
        with (folder / f"{name}.txt").open("ab") as copy:
            copy.write(file.read_bytes())


def packed(contents: Path, output: Path, most_bytes: int = MOST_BYTES) -> Path:
    with tempfile.TemporaryDirectory() as scratch:
        pack = [sys.executable, "-m", "wheel", "pack", "--dest-dir", scratch, str(contents)]
        subprocess.run(pack, check=True, stdout=subprocess.DEVNULL)
        (wheel,) = Path(scratch).iterdir()
        if wheel.stat().st_size > most_bytes:
            sys.exit(
                f"the wheel would have {wheel.stat().st_size} bytes, and at most {most_bytes} are "
                "allowed; choose fewer --targets, --dtypes or --ops"
            )
        output.mkdir(parents=True, exist_ok=True)
        return Path(shutil.move(wheel, output / wheel.name))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("contents", type=Path, help="the unpacked wheel")
    parser.add_argument("output", type=Path, help="the folder for the packed one")
    parser.add_argument("databases", type=Path, nargs="+", help="its kernels, not compressed")
    options = parser.parse_args()
    (information,) = options.contents.glob("*.dist-info")
    check_glibc(information, options.databases)
    add_licences(information)
    print(packed(options.contents, options.output))


if __name__ == "__main__":
    main()
