"""Whatever happens to the database, a real job exits with 0 and a verified result."""

import contextlib
import os
import random
import shutil
import signal
import sqlite3
import tempfile
import time
from pathlib import Path

import pytest

COLUMNS = ("-D", "64,300", "-R", "0")
NO_COMPILER = {"DYNREDUCE_CXX": "/nonexistent/c++"}


def assert_one_warning(report, part):
    assert len(report["warnings"]) == 1, report["warnings"]
    assert part in report["warnings"][0]


def test_32_processes_start_at_once(machine):
    problems = [("-D", "64,300", "-R", str(number % 2)) for number in range(32)]
    for process in [machine.start_job(*problem) for problem in problems]:
        machine.finish_job(process)
    assert machine.tool("verify").startswith("ok")
    assert [machine.job(*problem)["compiled"] for problem in problems[:2]] == [0, 0]


def test_processes_are_killed_while_they_write(machine, failing_writes):
    draw = random.Random(2)
    # First while the tables are created, then in a database that has an entry.
    for problem, writes in [((), [2, 4, 6]), (COLUMNS, sorted(draw.sample(range(1, 20), 4)))]:
        for write in writes:
            process = machine.start_job(*problem, **failing_writes("KILL", write))
            process.communicate()
            assert process.returncode == -signal.SIGKILL
            assert Path(f"{machine.database}-journal").exists()
        assert machine.job(*problem)["warnings"] == []
        assert machine.tool("verify").startswith("ok")
    assert [machine.job(*problem)["compiled"] for problem in [(), COLUMNS]] == [0, 0]


def test_another_process_holds_an_exclusive_lock(machine):
    def timed_job(**variables):
        start = time.monotonic()
        report = machine.job(*COLUMNS, **variables)
        return time.monotonic() - start, report

    def delay():
        locked, report = timed_job()
        assert_one_warning(report, "locked")
        return locked - timed_job(DYNREDUCE_CACHE="off")[0]

    machine.job()
    with contextlib.closing(sqlite3.connect(machine.database)) as holder:
        holder.execute("BEGIN EXCLUSIVE")
        hit = machine.job()
        assert (hit["compiled"], hit["warnings"]) == (0, [])
        # The load of the machine can spoil one pair of runs, or a few, but not all.
        assert any(delay() <= 2 for _ in range(20))


def test_garbage_is_left_untouched(machine):
    garbage = random.Random(4).randbytes(50_000)
    machine.database.parent.mkdir(mode=0o700)
    machine.database.touch(mode=0o600)
    machine.database.write_bytes(garbage)
    assert_one_warning(machine.job(), "not a dynreduce kernel database")
    assert list(machine.database.parent.iterdir()) == [machine.database]
    assert machine.database.read_bytes() == garbage


@pytest.mark.parametrize("damage", ["truncated", "flipped byte"])
def test_damage_is_repaired(machine, damage):
    machine.job()
    contents = bytearray(machine.database.read_bytes())
    if damage == "truncated":
        del contents[len(contents) // 2 :]
    else:
        contents[contents.index(b"\x7fELF") + 100] ^= 1
    machine.database.write_bytes(contents)
    assert "damaged" in machine.tool("verify", status=1)
    assert_one_warning(machine.job(), "damaged")
    assert machine.tool("verify").startswith("ok")
    assert machine.job()["compiled"] == 0


def test_the_file_is_a_directory(machine):
    machine.database.mkdir(parents=True)
    assert_one_warning(machine.job(), "it is a directory")


@pytest.fixture
def unprivileged(machine):
    """Keywords that start a job as a user other than root, who then owns the machine's folder."""
    if os.geteuid() != 0:
        yield {}
        return
    nobody = 65534
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        os.chown(folder, nobody, nobody)
        machine.folder = Path(folder)
        machine.database = machine.folder / "cache" / "kernels.db"
        machine.driver = shutil.copy(machine.driver, folder)
        machine.compiler = shutil.copy(machine.compiler, folder)
        yield {"user": nobody, "group": nobody, "extra_groups": [], "HOME": folder, "TMPDIR": None}


def test_the_folder_is_read_only(machine, unprivileged):
    machine.job(**unprivileged)
    folder = machine.database.parent
    folder.chmod(0o500)
    hit = machine.job(**unprivileged)
    assert (hit["compiled"], hit["warnings"]) == (0, [])
    assert_one_warning(machine.job(*COLUMNS, **unprivileged), "read-only")
    missing = machine.job(**unprivileged, DYNREDUCE_CACHE=folder / "new.db")
    assert_one_warning(missing, "cannot be created (Permission denied)")
    folder.chmod(0o700)


def test_the_disk_is_full(machine, failing_writes):
    assert_one_warning(machine.job(**failing_writes("FULL", 1)), "the disk is full")
    assert machine.job()["warnings"] == []
    assert_one_warning(machine.job(*COLUMNS, **failing_writes("FULL", 18)), "disk")
    assert machine.tool("verify").startswith("ok")
    assert machine.job(**failing_writes("FULL", 1))["compiled"] == 0


def test_home_is_unset(machine):
    assert_one_warning(machine.job(DYNREDUCE_CACHE=None, HOME=None), "HOME is not set")


def test_the_path_has_odd_letters(machine):
    home = machine.folder / "a b 'c' \"d\" größe 核 $(e) %41?mode=ro#f"
    for compiled in [1, 0]:
        report = machine.job(DYNREDUCE_CACHE=None, HOME=home)
        assert (report["compiled"], report["warnings"]) == (compiled, [])
    assert len(machine.signatures(home / ".cache/dynreduce/kernels.db")) == 1


def test_a_changed_compiler_compiles_again_and_a_missing_one_does_not(machine):
    wrapper = machine.folder / "other-c++"
    wrapper.write_text('#!/bin/sh\nexec c++ "$@"\n')
    wrapper.chmod(0o700)
    assert machine.job()["compiled"] == 1
    assert machine.job(DYNREDUCE_CXX=wrapper)["compiled"] == 1
    assert machine.job(**NO_COMPILER)["compiled"] == 0

    report = machine.job(*COLUMNS, **NO_COMPILER)
    assert (report["compiled"], report["solver"]) == (0, "general-path")
    assert_one_warning(report, "Install the compiler")
    assert_one_warning(report, "dynreduce-cache build")


def random_problem(draw):
    lengths, room = [], int(2 ** draw.uniform(3, 19))
    for _ in range(draw.randint(1, 6)):
        lengths.append(max(1, int(room ** draw.random())))
        room //= lengths[-1]
    lengths[draw.randrange(len(lengths))] *= room
    axes = draw.sample(range(len(lengths)), draw.randint(1, len(lengths)))
    flags = ["-D", ",".join(map(str, lengths)), "-R", ",".join(map(str, axes))]
    if draw.random() < 0.3:
        strides, span = [0] * len(lengths), draw.choice([1, 2])
        for axis in draw.sample(range(len(lengths)), len(lengths)):
            strides[axis], span = span, span * lengths[axis]
        flags += ["--strides", ",".join(map(str, strides))]
    return flags


@pytest.mark.skipif(os.uname().machine != "x86_64", reason="it builds for x86-64-v2")
def test_a_built_database_serves_200_shapes_with_no_compiler(machine):
    shipped = machine.folder / "shipped.db"
    build = ("build", "--backend=cpu", "--arch=x86-64-v2", "--ops=sum", "--dtypes=f32")
    machine.tool(*build, "--output", shipped)
    shipped.chmod(0o444)
    variables = {"DYNREDUCE_SYSTEM_CACHE": shipped, "DYNREDUCE_CACHE": "off", **NO_COMPILER}
    draw = random.Random(6)
    used = set()
    for _ in range(200):
        report = machine.job(*random_problem(draw), **variables)
        assert (report["compiled"], report["warnings"]) == (0, [])
        used.update(report["signatures"])
    assert len(used) >= 4
