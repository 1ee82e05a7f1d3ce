"""The manual's table of bytes, the example and the benchmark."""

import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

pytest.importorskip("torch", reason="PyTorch is not installed")

from world import traffic_of

ROOT = Path(__file__).parents[2]

# What the table calls it, and a piece's shape, the operation, the axis and other arguments.
CALLS = {
    "`norm2` of everything": ((9, 40), "norm2", None, {}),
    "the same, reproducible": ((9, 40), "norm2", None, {"reproducible": True}),
    "`argmax` of 64 rows": ((64, 40), "argmax", 1, {"shard_axis": 1}),
    "`mean` and `var` of 256 channels": ((2, 256), ("mean", "var"), 0, {}),
    "`sum` of 2^20 columns": ((1, 2**20), "sum", 0, {}),
    "`sum` of each of a rank's 100 rows": ((100, 40), "sum", 1, {}),
}


def documented(call):
    page = (ROOT / "docs/distributed.md").read_text()
    section = page.partition("## What travels")[2].partition("\n## ")[0]
    (cells,) = re.findall(rf"^\| {re.escape(call)} \|(.*)\|$", section, re.MULTILINE)
    names = ("all_gather", "all_gather", "all_to_all", "all_gather")
    pairs = zip(names, cells.replace(",", "").split("|"), strict=True)
    return [(name, int(cell), "cpu") for name, cell in pairs if cell.strip()]


@pytest.mark.parametrize("call", CALLS)
def test_the_bytes_are_those_of_the_manual(world, call):
    shape, op, axis, options = CALLS[call]
    pieces = [np.ones(shape, np.float32)] * 5
    world.reduce(5, pieces, op, axis, **options)
    traffic = world.attempt(5, pieces, op, axis, function=traffic_of, **options)
    assert traffic == 5 * [documented(call)]


def test_the_bytes_do_not_depend_on_the_input(world):
    lists = [[np.ones(40, np.float32)] * 300, [np.ones(2**20, np.float32)]]
    traffic = world.attempt(2, lists, "norm2", function=traffic_of)
    assert traffic == 2 * [documented("`norm2` of everything")]
    traffic = world.attempt(2, [lists[0], []], "norm2", function=traffic_of)
    assert traffic == 2 * [documented("the same, with an empty list on a rank")]


def output_of(program, *flags):
    command = [sys.executable, ROOT / program, *flags]
    done = subprocess.run(command, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_the_example_gives_the_gradient_norm_on_any_number_of_ranks(monkeypatch):
    alone, spread = (
        output_of("examples/python/sharded_gradient_norm.py", f"--ranks={n}") for n in (1, 5)
    )
    assert spread == alone
    norms = [float(norm) for norm in re.findall(r"gradient norm (\S+)", spread)]
    assert len(norms) == 3

    monkeypatch.syspath_prepend(ROOT / "examples/python")
    import sharded_gradient_norm as example

    squares = 0
    for model in map(example.expert, range(len(example.WIDTHS))):
        example.backward(model)
        squares += sum(each.grad.double().square().sum().item() for each in model.parameters())
    assert norms[0] == pytest.approx(squares**0.5, rel=1e-6)


def test_the_benchmark_checks_and_times_every_case():
    table = output_of("host/bench/distributed_calls.py", "--ranks=2", "--repeats=1")
    assert len(re.findall(r"\| \d+ \| \d+ \| \d+ \| [\d.]+ \|", table)) == 6
