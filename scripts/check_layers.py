"""Checks that each folder includes only what docs/architecture.md allows it. Prints each breach."""

import re
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
BASE = ["include", "kernel_templates"]
# Each group may use those before it.
ENGINE = [
    ["core"],
    ["plan", "backend"],
    ["general_path"],
    ["jit"],
    ["shards"],
    ["api"],
    ["tooling"],
]
PROGRAM = [*BASE, "src/tooling"]


def allowed_uses() -> dict[str, list[str]]:
    uses: dict[str, list[str]] = {folder: [] for folder in [*BASE, "cache"]}
    earlier = list(BASE)
    for group in ENGINE:
        folders = [f"src/{name}" for name in group]
        uses.update(dict.fromkeys(folders, earlier))
        earlier = [*earlier, *folders]
    return uses | {
        "src/jit": [*uses["src/jit"], "cache"],
        "compat": ["include"],
        "python": PROGRAM,
        "host/reference": ["include"],
        "host/driver_online": [*PROGRAM, "host/reference"],
        "host/bench": [*PROGRAM, "host/reference"],
        "host/cache_tool": [*PROGRAM, "cache"],
    }


def included_files(path: Path) -> Iterator[Path]:
    for name in re.findall(r'^#include "(.+)"', (ROOT / path).read_text(), re.MULTILINE):
        places = (folder / name for folder in (path.parent, Path(), Path("src"), Path("include")))
        found = next((place for place in places if (ROOT / place).is_file()), None)
        if found is not None:
            yield (ROOT / found).resolve().relative_to(ROOT)


def breaches(paths: list[Path]) -> Iterator[str]:
    uses = allowed_uses()
    for path in paths:
        own = next((folder for folder in uses if path.is_relative_to(folder)), None)
        if own is None:
            yield f"{path} is in no folder of the table of layers"
            continue
        for included in included_files(path):
            if not any(map(included.is_relative_to, [own, *uses[own]])):
                allowed = ", ".join(uses[own]) or "nothing"
                yield f"{path} includes {included}; {own} may use {allowed}"


def main() -> int:
    listing = ["git", "ls-files", "-co", "--exclude-standard", "*.cpp", "*.hpp", "*.h"]
    names = subprocess.check_output(
        [*listing, ":!tests", ":!examples", ":!scripts"], cwd=ROOT, text=True
    )
    found = list(breaches([Path(name) for name in names.splitlines() if (ROOT / name).is_file()]))
    print(*found, sep="\n", end="\n" if found else "")
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main())
