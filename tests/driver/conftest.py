"""Runs reduce_driver_online in a test's own directory, on each back end that has a device."""

import functools
import json
import os
import shlex
import subprocess
from pathlib import Path

import numpy as np
import pytest

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("DYNREDUCE_BUILD_DIR", ROOT / "build")).resolve()
PROGRAM = BUILD / "host/driver_online/reduce_driver_online"


class Driver:
    """Its methods take the flags as one line, split as a shell would."""

    program = PROGRAM

    def __init__(self, folder, backend=None):
        self.folder = folder
        self.backend = backend
        self.environment = {
            "DYNREDUCE_CACHE": str(BUILD / "test-kernels/kernels.db"),
            **os.environ,
            "DYNREDUCE_BUILD_DIR": str(BUILD),
            "DYNREDUCE_SYSTEM_CACHE": "",
        }

    def command(self, line, program=PROGRAM):
        backend = ["--backend", self.backend] if self.backend else []
        return [str(program), *shlex.split(line), *backend]

    def run(self, line, status=0, program=PROGRAM, **options):
        done = subprocess.run(
            self.command(line, program),
            **{"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, **options},
            cwd=self.folder,
            env=self.environment,
            text=True,
            timeout=300,
            check=False,
        )
        assert done.returncode == status, done.stderr
        return done

    def script(self, name, line, status=0):
        return self.run(line, status, ROOT / "scripts" / name)

    def json(self, line, status=0):
        return json.loads(self.run(f"{line} --json", status).stdout)

    def fails(self, line, status=2, **options):
        """The message of a run that must print no result and change no file."""
        before = self.files()
        done = self.run(line, status, **options)
        assert not done.stdout
        assert done.stderr.strip()
        assert self.files() == before
        return done.stderr

    def reduce(self, array, line=""):
        self.save("x.npy", array)
        self.run(f"--input x.npy --output y.npy -v 1 {line}")
        return self.load("y.npy")

    def files(self):
        return {path: path.is_file() and path.read_bytes() for path in self.folder.rglob("*")}

    def save(self, name, array):
        np.save(self.folder / name, array)

    def load(self, name):
        return np.load(self.folder / name)

    def write_program(self, name, shell_text):
        path = self.folder / name
        path.write_text(f"#!/bin/sh\n{shell_text}\n")
        path.chmod(0o755)
        return str(path)


@functools.cache
def why_unusable(backend):
    """The driver's own message, or None where the back end has a device."""
    command = [PROGRAM, "--backend", backend, "-D", "1", "--explain", "--json"]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode in (0, 1), done.stderr
    return done.stderr.splitlines()[0] if done.returncode else None


@pytest.fixture(params=["hip", "cuda", "cpu"])
def driver(request, tmp_path):
    if request.param != "cpu" and (reason := why_unusable(request.param)):
        pytest.skip(reason)
    return Driver(tmp_path, request.param)


@pytest.fixture(params=["hip", "cuda"])
def absent(request, tmp_path):
    """The driver on a back end that has no device."""
    if not why_unusable(request.param):
        pytest.skip(f"{request.param} has a device")
    return Driver(tmp_path, request.param)


@pytest.fixture
def cpu(tmp_path):
    """For what does not depend on the back end."""
    return Driver(tmp_path, "cpu")


@pytest.fixture
def anywhere(tmp_path):
    """The driver with no --backend."""
    return Driver(tmp_path)


@pytest.fixture
def faulty(cpu):
    """The CPU with a compiler whose kernels do nothing, so that every result is wrong."""
    cpu.environment["DYNREDUCE_CACHE"] = "off"
    cpu.environment["DYNREDUCE_CXX"] = cpu.write_program(
        "faulty-compiler",
        'while [ $# -gt 0 ] && [ "$1" != -o ]; do shift; done\n'
        "[ $# -gt 0 ] || exit 0\n"
        'echo \'extern "C" void dynreduce_kernel() {}\' | c++ -x c++ -shared -fPIC - -o "$2"',
    )
    return cpu
