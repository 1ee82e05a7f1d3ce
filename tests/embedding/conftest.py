"""Runs commands as a user would: in a clean folder, with nothing of the checkout on any path."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("DYNREDUCE_BUILD_DIR", ROOT / "build")).resolve()


class Shell:
    root = ROOT
    build = BUILD

    def __init__(self, folder):
        self.folder = folder
        self.environment = {"DYNREDUCE_CACHE": str(BUILD / "test-kernels/kernels.db"), **os.environ}
        if shutil.which("ninja"):
            self.environment["CMAKE_GENERATOR"] = "Ninja"

    def attempt(self, *command, **variables):
        return subprocess.run(
            [str(word) for word in command],
            cwd=self.folder,
            env={**self.environment, **{name: str(value) for name, value in variables.items()}},
            capture_output=True,
            text=True,
            timeout=800,
            check=False,
        )

    def __call__(self, *command, **variables):
        done = self.attempt(*command, **variables)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout


@pytest.fixture(scope="module")
def shell(tmp_path_factory):
    if not (BUILD / "CMakeCache.txt").exists():
        pytest.skip(f"{BUILD} is not a CMake build tree")
    return Shell(tmp_path_factory.mktemp("user"))
