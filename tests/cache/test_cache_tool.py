"""dynreduce-cache, and the file format as docs/cache.md gives it."""

import contextlib
import hashlib
import random
import shutil
import signal
import sqlite3
from pathlib import Path

import pytest

VERSION_1 = Path(__file__).with_name("version1.db")
VERSION_1_SIGNATURES = ["first gfx90a", "second sm_90", "third x86-64-v3"]
BUILD = ("build", "--backend", "cpu", "--ops", "sum", "--dtypes", "f32")


def sql(file, statement, *values):
    with contextlib.closing(sqlite3.connect(file, isolation_level=None)) as connection:
        return connection.execute(statement, values).fetchall()


def checksum(*key, binary):
    return hashlib.sha256(b"".join(text.encode() + b"\0" for text in key) + binary).hexdigest()


def add_entry(file, signature, created, binary):
    key = (signature, "target", "hash", "compiler")
    row = (*key, created, checksum(*key, binary=binary), binary)
    sql(file, "INSERT INTO kernels VALUES (NULL, ?, ?, ?, ?, ?, ?, ?)", *row)


def copy_of_version_1(path):
    path.parent.mkdir(mode=0o700, exist_ok=True)
    shutil.copyfile(VERSION_1, path)
    path.chmod(0o600)
    return path


@pytest.fixture
def old(machine):
    """The user's database, as the first release wrote it."""
    return copy_of_version_1(machine.database)


@pytest.fixture
def quick_compiler(machine):
    """Variables for a compiler that writes a stand-in at once. It fails if a file `fail` exists."""
    script = machine.folder / "quick-c++"
    script.write_text(
        '#!/bin/sh\n[ "$1" = --version ] && exit\n[ -e fail ] && echo no luck && exit 1\n'
        'while [ "$1" != -o ]; do shift; done\necho binary > "$2"\n'
    )
    script.chmod(0o700)
    return {"DYNREDUCE_CXX": script}


def test_version_1_is_read_and_written(machine, old):
    assert machine.tool("verify") == "ok: 3 entries, all intact\n"
    first = machine.tool("list").splitlines()[0]
    assert first == "first gfx90a\t256\t2026-01-01T00:00:00Z\ta7937b64b8ca\tsample 1"
    assert machine.job()["warnings"] == []
    assert machine.job()["compiled"] == 0
    assert machine.signatures()[:3] == VERSION_1_SIGNATURES


def test_a_new_database_has_the_documented_format(machine):
    machine.job()
    assert sql(machine.database, "PRAGMA application_id") == [(0x44795264,)]
    assert sql(machine.database, "PRAGMA user_version") == [(1,)]
    assert sql(machine.database, "PRAGMA journal_mode") == [("delete",)]
    [(_, *key, _, stored, binary)] = sql(machine.database, "SELECT * FROM kernels")
    assert stored == checksum(*key, binary=binary)
    schema = "SELECT sql FROM sqlite_master ORDER BY name"
    assert sql(machine.database, schema) == sql(copy_of_version_1(machine.folder / "1.db"), schema)


def test_stats(machine, old):
    stats = dict(line.split(": ") for line in machine.tool("stats").splitlines())
    assert stats["file"] == str(old)
    assert stats["file bytes"] == str(old.stat().st_size)
    assert (stats["entries"], stats["entries for sm_90"], stats["binary bytes"]) == (
        "3",
        "1",
        "1536",
    )


def test_list_keeps_an_entry_to_one_line(machine, old):
    add_entry(old, "a\n\tb\x1b", 2**62, b"")
    assert machine.signatures()[3:] == ["a??b?"]


@pytest.mark.parametrize("command", ["list", "stats", "verify", "prune", "clear"])
def test_files_that_are_missing_or_not_ours(machine, command):
    machine.tool(command)
    assert not machine.database.parent.exists()
    assert "does not exist" in machine.tool(command, "missing.db", status=2)
    assert "is off" in machine.tool(command, status=2, DYNREDUCE_CACHE="off")

    foreign, later = machine.folder / "foreign.db", copy_of_version_1(machine.folder / "later.db")
    sql(foreign, "CREATE TABLE kernels AS SELECT 1")
    sql(later, "PRAGMA user_version = 3")
    for file, reason in [(foreign, "not a dynreduce kernel database"), (later, "later format 3")]:
        before = file.read_bytes()
        assert reason in machine.tool(command, file, status=2)
        assert file.read_bytes() == before


def test_prune_drops_the_damaged_and_then_the_oldest(machine, old):
    sql(old, "UPDATE kernels SET binary = x'00' WHERE target = 'sm_90'")
    assert "1 of 3 entries are damaged" in machine.tool("verify", status=1)
    machine.tool("prune")
    assert machine.signatures() == ["first gfx90a", "third x86-64-v3"]

    add_entry(old, "new", 2_000_000_000, bytes(50_000))
    add_entry(old, "ancient", 1, bytes(50_000))
    machine.tool("prune", "--limit", "100K")
    assert machine.signatures() == ["first gfx90a", "third x86-64-v3", "new"]
    assert old.stat().st_size <= 100_000
    machine.tool("prune", DYNREDUCE_CACHE_LIMIT="0")
    assert machine.signatures() == []


@pytest.mark.parametrize("truncated", [False, True])
def test_clear(machine, old, truncated):
    if truncated:
        old.write_bytes(old.read_bytes()[:5000])
    machine.tool("clear")
    assert machine.tool("verify") == "ok: 0 entries, all intact\n"
    assert old.stat().st_mode & 0o777 == 0o600


def test_merge(machine, old):
    other = copy_of_version_1(machine.folder / "other.db")
    add_entry(other, "oldest", 1, b"x")
    sql(other, "UPDATE kernels SET binary = x'00' WHERE target = 'sm_90'")
    machine.tool("merge", old, other, "--output", "new/all.db", umask=0o022)
    assert (machine.folder / "new/all.db").stat().st_mode & 0o777 == 0o644
    machine.tool("merge", "new/all.db", old, "--output", other)
    machine.tool("merge", other, "--output", other)
    for file in ["new/all.db", other]:
        assert machine.signatures(file) == ["oldest", *VERSION_1_SIGNATURES]
        machine.tool("verify", file)


def test_a_compressed_database_is_smaller_and_serves_a_job(machine):
    machine.job()
    plain = machine.signatures()
    machine.tool("merge", machine.database, "--compress", "--output", "small.db")
    assert machine.tool("list", "small.db") == machine.tool("list")
    assert "format: 2" in machine.tool("stats", "small.db")
    assert "format: 1" in machine.tool("stats")
    size = "SELECT sum(length(binary)) FROM kernels"
    assert sql(machine.folder / "small.db", size)[0][0] < sql(machine.database, size)[0][0] / 2
    shipped = {"DYNREDUCE_SYSTEM_CACHE": "small.db", "DYNREDUCE_CACHE": "off"}
    assert machine.job(DYNREDUCE_CXX="none", **shipped)["warnings"] == []
    machine.tool("merge", "small.db", "--output", "plain.db")
    assert "format: 1" in machine.tool("stats", "plain.db")
    assert machine.signatures("plain.db") == plain
    machine.tool("merge", "plain.db", "--compress", "--output", "plain.db")
    assert sql(machine.folder / "plain.db", size) == sql(machine.folder / "small.db", size)
    machine.tool("verify", "plain.db")
    machine.tool("clear", "plain.db")
    machine.tool("merge", "plain.db", "--compress", "--output", "plain.db")
    assert "format: 1" in machine.tool("stats", "plain.db")


def test_compressed_entries_share_a_dictionary_that_later_ones_keep(machine, old):
    common = random.Random(1).randbytes(3000)
    for number in range(100):
        add_entry(old, f"entry {number}", 1, common + bytes([number]) * 50)
    small = machine.folder / "small.db"
    machine.tool("merge", old, "--compress", "--output", small)
    assert sql(small, "SELECT sum(length(binary)) FROM kernels")[0][0] < 100 * 3000 / 10
    other = copy_of_version_1(machine.folder / "other.db")
    add_entry(other, "later", 1, common[::-1])
    machine.tool("merge", other, "--compress", "--output", small)
    assert "104 entries, all intact" in machine.tool("verify", small)
    sql(small, "UPDATE kernels SET binary = substr(binary, 1, 12) WHERE signature = 'entry 7'")
    assert "1 of 104 entries are damaged" in machine.tool("verify", small, status=1)


def test_a_merge_that_fails_loses_nothing(machine, old, failing_writes):
    large = copy_of_version_1(machine.folder / "large.db")
    add_entry(large, "large", 1, bytes(400_000))
    assert "missing.db" in machine.tool(
        "merge", large, "missing.db", "--output", "new.db", status=2
    )
    assert not (machine.folder / "new.db").exists()
    for way, status in [("FULL", 1), ("KILL", -signal.SIGKILL)]:
        for write in [1, 10, 20, 40, 80]:
            machine.tool(
                "merge", large, "--output", old, status=status, **failing_writes(way, write)
            )
            machine.tool("verify")
            assert machine.signatures() == VERSION_1_SIGNATURES


def test_build_shows_progress_and_keeps_what_is_there(machine, old, quick_compiler):
    process = machine.start_tool(*BUILD, "--output", old, **quick_compiler)
    summary, progress = process.communicate()
    count = len(machine.signatures()) - 3
    assert summary.startswith(f"compiled {count} of {count} kernels")
    assert [line.split()[0] for line in progress.splitlines()] == [
        f"[{done + 1}/{count}]" for done in range(count)
    ]
    more = machine.tool(*BUILD, "--nan", "omit", "--output", old, **quick_compiler)
    assert more.startswith(f"compiled {count} of {2 * count} kernels")


def test_build_takes_every_setting(machine, quick_compiler):
    settings = ["--indices", "--index-dtypes=i32", "--out-dtypes=f64", "--reproducible"]
    problem = ["--ops=max", "--dtypes=f16", "--arch=x86-64-v2,x86-64-v3"]
    machine.tool("build", "--backend=cpu", *problem, *settings, "--output=a.db", **quick_compiler)
    built = {signature.split(" ", 1)[1] for signature in machine.signatures("a.db")}
    assert len(built) == 3 * 2 * 2 * 2
    assert {"f16:max>f16 x86-64-v2", "f16:max>f64+i32:reproducible x86-64-v3"} <= built


def test_build_takes_operands(machine, quick_compiler):
    settings = ["--ops=sum", "--dtypes=f16", "--weights=f32", "--dot=f16", "--where"]
    machine.tool("build", "--backend=cpu", *settings, "--output=a.db", **quick_compiler)
    arrays = {signature.split(" ")[1].split(":")[0] for signature in machine.signatures("a.db")}
    unmasked = {"f16", "f16+weights=f32", "f16+factor=f16"}
    assert arrays == unmasked | {each + "+where=bool" for each in unmasked}


def test_build_takes_transforms(machine, quick_compiler):
    settings = ["--ops=layer_norm,cross_entropy", "--dtypes=f16", "--weights=f32", "--shards"]
    machine.tool("build", "--backend=cpu", *settings, "--output=a.db", **quick_compiler)
    assert {signature.split(" ")[1] for signature in machine.signatures("a.db")} == {
        "f16:var/f32>state",
        "f16:var/f32>f32:layer_norm/f32>f16",
        "f16+'weight'=f16:var/f32>f32:layer_norm/f32>f16",
        "f16+'weight'=f16+'bias'=f16:var/f32>f32:layer_norm/f32>f16",
        "f16+'weight'=f32:var/f32>f32:layer_norm/f32>f16",
        "f16+'weight'=f32+'bias'=f32:var/f32>f32:layer_norm/f32>f16",
        "f16:logsumexp/f32>state",
        "f16+'target'=i64:logsumexp/f32>f32:cross_entropy/f32>f32",
    }


def test_shares_divide_the_kernels_that_a_dry_run_lists(machine):
    def listed(*flags):
        return machine.tool(*BUILD, "--dry-run", *flags).splitlines()

    assert sorted(listed("--share=1/2") + listed("--share=2/2")) == sorted(listed())
    gpu = ("build", "--backend=cuda", "--arch=sm_90", "--ops=sum", "--dtypes=f32", "--dry-run")
    left_out = {*machine.tool(*gpu).splitlines()} - {*machine.tool(*gpu, "--usual").splitlines()}
    assert left_out
    assert all("-i64 " in each for each in left_out)
    assert list(machine.folder.iterdir()) == []


def test_build_adds_the_kernels_of_shards(machine, quick_compiler):
    problem = ["--ops=sum", "--dtypes=f16", "--out-dtypes=f64", "--arch=x86-64-v2", "--shards"]
    machine.tool("build", "--backend=cpu", *problem, "--output=a.db", **quick_compiler)
    built = [signature.split()[:2] for signature in machine.signatures("a.db")]
    ordinary = {kernel for kernel, what in built if what == "f16:sum/f32>f64"}
    records = {"states-u1-v1-i32", "states-u1-v1-i64"}
    assert records < ordinary
    assert {kernel for kernel, what in built if what == "f16:sum/f32>state"} == ordinary - records


def test_a_build_that_fails_loses_nothing(machine, old, quick_compiler, failing_writes):
    killed = failing_writes("KILL", 40) | quick_compiler
    machine.tool(*BUILD, "--output", old, status=-signal.SIGKILL, **killed)
    machine.tool("verify")
    kept = machine.signatures()
    assert len(kept) > 3
    assert kept[:3] == VERSION_1_SIGNATURES

    (machine.folder / "fail").touch()
    for output in [old, "new.db"]:
        assert "no luck" in machine.tool(*BUILD, "--output", output, status=1, **quick_compiler)
    assert "DYNREDUCE_CXX" in machine.tool(*BUILD, "--output=new.db", status=1, DYNREDUCE_CXX="no")
    assert machine.signatures() == kept
    assert not (machine.folder / "new.db").exists()


@pytest.mark.parametrize(
    ("words", "named"),
    [
        ([], "a command is needed"),
        (["tidy"], "tidy"),
        (["clear", ""], "empty"),
        (["prune", "--limit", "much"], "--limit is 'much'"),
        (["merge", "a.db"], "--output"),
        ([*BUILD, "--output=."], "directory"),
        ([*BUILD, "--output=a.db", "--arch=z80"], "z80"),
        ([*BUILD, "--output=a.db", "--arch=sm_90"], "sm_90 is a target of the cuda back end"),
        ([*BUILD, "--output=a.db", "--ops=amax"], "absmax"),
        ([*BUILD, "--output=a.db", "--dtypes=f7"], "f7"),
        ([*BUILD, "--output=a.db", "--nan=skip"], "skip"),
        ([*BUILD, "--output=a.db", "--accumulators=i32"], "accumulator i32"),
        ([*BUILD, "--output=a.db", "--ops=softmx"], "log_softmax_backward"),
        (BUILD, "--output"),
        ([*BUILD, "--output=a.db", "--share=3/2"], "no share 3 of 2"),
        (["build", "--backend=tpu", "--ops=sum", "--dtypes=f32", "--output=a.db"], "tpu"),
    ],
)
def test_bad_usage(machine, words, named):
    assert named in machine.tool(*words, status=2)
    assert list(machine.folder.iterdir()) == []
