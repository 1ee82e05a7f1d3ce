"""What scripts/wheel.sh has built, as scripts/test-wheel.sh has installed it."""

import contextlib
import importlib.metadata
import json
import os
import random
import re
import runpy
import shutil
import sqlite3
import subprocess
import sys
from pathlib import Path

import pytest

import dynreduce

PACKAGE = Path(dynreduce.__file__).parent
DATABASE = PACKAGE / "kernels.db"
FINISH = Path(__file__).parents[2] / "scripts/finish_wheel.py"

SUMS = """
import hashlib, numpy as np, dynreduce
x = np.random.default_rng(1).standard_normal(600_000, np.float32)
sums = [dynreduce.sum(x.reshape(-1, n), axis) for n in (3, 1000) for axis in (0, 1)]
assert np.allclose(sums[3], x.reshape(-1, 1000).sum(1), atol=1e-3)
print(hashlib.sha256(b"".join(each.tobytes() for each in sums)).hexdigest())
"""


def run(*command, **variables):
    settings = {"DYNREDUCE_CACHE": "off", "DYNREDUCE_LOG_COMPILES": "1"} | variables
    result = subprocess.run(command, env=os.environ | settings, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    return result


def sql(file, statement):
    with contextlib.closing(sqlite3.connect(file, isolation_level=None)) as connection:
        return connection.execute(statement).fetchall()


def test_the_tags_and_the_libraries_are_portable():
    tags = re.findall(r"Tag: (.*)", importlib.metadata.distribution("dynreduce").read_text("WHEEL"))
    assert tags
    assert all(tag.startswith("cp312-abi3-manylinux_") for tag in tags)
    maps = run(sys.executable, "-c", "import dynreduce; print(open('/proc/self/maps').read())")
    libraries = {Path(path) for path in re.findall(r"/.*lib(?:fmt|sqlite3|zstd).*", maps.stdout)}
    assert {path.parent for path in libraries} == {PACKAGE.parent / "dynreduce.libs"}


def test_shipped_kernels_serve_in_silence_and_their_folder_is_not_written():
    assert not any(map(shutil.which, ("c++", "g++", "clang++")))
    before = PACKAGE.stat().st_mtime_ns, DATABASE.stat().st_mtime_ns
    assert run(sys.executable, "-c", SUMS).stderr == ""
    job = run("reduce_driver_online", "--backend=cpu", "-D", "64,300", "-R", "1", "-v1", "--json")
    assert json.loads(job.stdout)["verified"] is True
    assert job.stderr == ""
    assert (PACKAGE.stat().st_mtime_ns, DATABASE.stat().st_mtime_ns) == before
    assert f"package's database: {DATABASE}, with " in run("python", "-m", "dynreduce").stdout


def test_the_compiler_that_built_them_gives_the_same_bits():
    target = dynreduce._engines.engine_on("cpu", 0).target
    made_by = dict(sql(DATABASE, "SELECT target, compiler FROM kernels")).get(target, "")
    compiler = made_by.partition(", ")[0]
    if not os.path.exists(compiler):
        pytest.skip(f"the compiler of the wheel's kernels for {target} is not here")
    fresh = run(
        *(sys.executable, "-c", SUMS),
        DYNREDUCE_SYSTEM_CACHE="off",
        DYNREDUCE_CXX=compiler,
        PATH=os.environ["DYNREDUCE_TEST_PATH"],
    )
    assert "dynreduce: compiled" in fresh.stderr
    assert fresh.stdout == run(sys.executable, "-c", SUMS).stdout


@pytest.fixture
def unpacked(tmp_path):
    information = tmp_path / "contents/a-1.dist-info"
    information.mkdir(parents=True)
    (information / "WHEEL").write_text(
        "Wheel-Version: 1.0\nTag: cp312-abi3-manylinux_2_28_x86_64\n"
    )
    return information


def test_a_kernel_that_needs_a_later_glibc_is_refused(unpacked, tmp_path):
    check = runpy.run_path(FINISH)["check_glibc"]
    database = tmp_path / "kernels.db"
    sql(database, "CREATE TABLE kernels AS SELECT 'a' signature, CAST('GLIBC_2.28' AS BLOB) binary")
    check(unpacked, [database])
    sql(database, "INSERT INTO kernels VALUES ('b', CAST('GLIBC_2.2.5 GLIBC_2.29' AS BLOB))")
    with pytest.raises(SystemExit, match=r"'b' needs glibc 2\.29"):
        check(unpacked, [database])


def test_a_wheel_that_is_too_large_is_refused(unpacked, tmp_path):
    pytest.importorskip("wheel", reason="the package wheel is not installed")
    packed = runpy.run_path(FINISH)["packed"]
    (unpacked.parent / "noise").write_bytes(random.Random(1).randbytes(5000))
    with pytest.raises(SystemExit, match="at most 5000 are allowed"):
        packed(unpacked.parent, tmp_path / "dist", most_bytes=5000)
    assert not (tmp_path / "dist").exists()
    assert packed(unpacked.parent, tmp_path / "dist").is_file()
