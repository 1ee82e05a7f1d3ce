"""`dynreduce.warm`, what a process says about its compiles, and `python -m dynreduce`."""

import os
import pty
import re
import subprocess
import sys

import pytest

import dynreduce

PRELUDE = "import os, sys, numpy as np, dynreduce\n"


def python(*arguments, stderr=subprocess.PIPE, **variables):
    environment = os.environ | {"DYNREDUCE_SYSTEM_CACHE": "off"}
    result = subprocess.run(
        [sys.executable, *arguments],
        env=environment | {name: str(value) for name, value in variables.items()},
        stdout=subprocess.PIPE,
        stderr=stderr,
        text=True,
    )
    assert result.returncode == 0, result.stderr
    return result


STAND_IN = """#!/bin/sh
case "$*" in *kernel.cpp*) ;; *) exec c++ "$@" ;; esac
kept=$(dirname "$0")/kernel
[ -e "$kept" ] || { c++ "$@" -o "$kept.$$" && mv "$kept.$$" "$kept"; }
sleep "${PAUSE:-0}"
while [ "$1" != -o ]; do shift; done
cp "$kept" "$2"
"""


@pytest.fixture(scope="module")
def stand_in(tmp_path_factory):
    """A compiler that takes $PAUSE seconds, and gives its first kernel for all, so none may run."""
    compiler = tmp_path_factory.mktemp("stand-in") / "c++"
    compiler.write_text(STAND_IN)
    compiler.chmod(0o700)
    return {"DYNREDUCE_CXX": compiler, "DYNREDUCE_CACHE": "off"}


# Plans are made as a call makes them, and so find or compile their kernels, but nothing runs.
PLAN_ONLY = """
class Planned(BaseException):
    pass

real_plan = dynreduce._native.Plan

def plan_only(*arguments):
    real_plan(*arguments)
    raise Planned

def plans(function, *arguments, **options):
    dynreduce._native.Plan = plan_only
    try:
        function(*arguments, **options)
    except Planned:
        return
    sys.exit("nothing was planned")
"""

CALLS_AFTER_WARMING = """
above = dynreduce.Operation("sum", expression="x > t", parameters={"t": 0.5})
ops = ["sum", "max", ("min", "max"), above, "layer_norm", "softmax"]
dynreduce.warm(ops, np.float32, "cpu", indices=True, lists=True)
dynreduce.warm("sum", ["float32"], "cpu", out_dtypes="float64", where=True, progress=False)
os.environ["DYNREDUCE_LOG_COMPILES"] = "1"
for shape in [(3, 3), (5, 2), (7, 64), (2, 300_000), (300_000, 2), (900, 900)]:
    for x in (np.ones(shape, np.float32), np.ones(shape, np.float32).T[::2]):
        for axis in (0, 1):
            plans(dynreduce.sum, x, axis)
            plans(dynreduce.sum, x, axis, dtype=np.float64, where=x[0] > 0)
            plans(dynreduce.max, x, axis, indices=True)
            plans(dynreduce.reduce, x, ("min", "max"), axis)
            plans(dynreduce.reduce, x, above, axis)
            plans(dynreduce.layer_norm, x, axis, weight=x[0], bias=x[0])
            plans(dynreduce.softmax, x, axis)
        plans(dynreduce.sum, [x, x])
plans(dynreduce.prod, np.ones((7, 64), np.float32), 1)
"""


@pytest.mark.needs_compiler
def test_after_warming_no_shape_compiles(stand_in, tmp_path):
    variables = stand_in | {"DYNREDUCE_CACHE": tmp_path / "kernels.db"}
    lines = python("-c", PRELUDE + PLAN_ONLY + CALLS_AFTER_WARMING, **variables).stderr.splitlines()
    assert [line for line in lines if "compiled" in line] == lines[-1:]
    progress = [re.search(r"(\d+) of (\d+) kernels", line) for line in lines[:-1]]
    assert progress[0][1] == "0"
    assert progress[-1][1] == progress[-1][2] == progress[0][2]
    assert re.fullmatch(r"dynreduce: compiled \S+ f32:prod\S+ \S+ in [\d.]+ s", lines[-1])


TRAINING_STEP = """
import torch, dynreduce.torch
from dynreduce.torch._script import Script
dynreduce.warm(["batch_norm", "layer_norm_backward"], torch.float32, torch.device("cpu"))
os.environ["DYNREDUCE_LOG_COMPILES"] = "1"

def planned_only(script):
    print("planned")
    raise dynreduce.torch._array.DeclinedError("this test runs no kernel")

Script.recipe = planned_only
dynreduce.torch.enable()
model = torch.nn.Sequential(torch.nn.BatchNorm2d(24), torch.nn.LayerNorm(20))
x = torch.randn(4, 24, 20, 20, requires_grad=True)
model(x).backward(torch.ones_like(x))
"""


@pytest.mark.needs_compiler
def test_after_warming_a_training_step_compiles_nothing(stand_in):
    pytest.importorskip("torch", reason="PyTorch is not installed")
    result = python("-c", PRELUDE + TRAINING_STEP, **stand_in)
    assert result.stdout.split() == ["planned"] * 4
    assert "compiled" not in result.stderr


SLOW_CALLS = """
dynreduce.warm("sum", "float32", "cpu", progress=False)
os.environ["PAUSE"] = "1.1"
for op in ("min", "max", "prod"):
    print("before", op, file=sys.stderr)
    plans(dynreduce.reduce, np.ones((7, 64), np.float32), op, 1)
"""


@pytest.mark.needs_compiler
def test_two_seconds_of_waiting_are_told_once_and_only_to_a_terminal(stand_in):
    code = PRELUDE + PLAN_ONLY + SLOW_CALLS
    ours, theirs = pty.openpty()
    python("-c", code, stderr=theirs, **stand_in)
    shown = os.read(ours, 1 << 16).decode()
    for end in (ours, theirs):
        os.close(end)
    assert shown.count("dynreduce.warm") == 1
    assert shown.index("before min") < shown.index("dynreduce.warm") < shown.index("before prod")
    assert "dynreduce.warm" not in python("-c", code, **stand_in).stderr


@pytest.mark.parametrize(
    ("arguments", "options", "error", "named"),
    [
        (("amax", "float32"), {}, ValueError, "amax"),
        ((["sum", 3], "float32"), {}, TypeError, "op is 3"),
        (("sum", "complex64"), {}, TypeError, "complex64"),
        (("sum", None), {}, TypeError, "None"),
        (("sum", "float32", "tpu"), {}, ValueError, "'tpu'"),
        (("sum", "float32", "cpu"), {"nan": "skip"}, ValueError, "'skip'"),
        (("softmax", "float32", "cpu"), {"lists": True}, ValueError, "a list takes only"),
    ],
)
def test_bad_arguments_are_named(arguments, options, error, named):
    with pytest.raises(error, match=named):
        dynreduce.warm(*arguments, **options)


def test_the_survey_says_what_it_passes_over(tmp_path):
    (tmp_path / "other.db").write_text("not a database")
    report = python(
        "-m",
        "dynreduce",
        CUDA_VISIBLE_DEVICES="",
        DYNREDUCE_CXX="/no/compiler",
        DYNREDUCE_THREADS=3,
        DYNREDUCE_SYSTEM_CACHE=tmp_path / "other.db",
        DYNREDUCE_CACHE=tmp_path / "new.db",
    ).stdout
    lines = dict(line.split(": ", 1) for line in report.splitlines() if ": " in line)
    assert "CUDA_VISIBLE_DEVICES" in lines["cuda devices"]
    assert dynreduce._engines.engine_on("cpu", 0).target in lines["cpu device 0"]
    assert lines["cpu compiler"].startswith("passed over: DYNREDUCE_CXX is '/no/compiler'")
    assert lines["cpu threads"].startswith("3, ")
    assert "passed over, since it is not a dynreduce kernel database" in lines["system database"]
    assert "does not exist yet" in lines["user's database"]
    assert not (tmp_path / "new.db").exists()
