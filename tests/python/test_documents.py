"""The Python in the README and the manual, and the example."""

import re
import subprocess
import sys
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest

ROOT = Path(__file__).parents[2]
EXAMPLE = ROOT / "examples/python/weight_statistics.py"
OPTIONAL = ("torch", "cupy", "jax")
COMPILES = re.compile(r"expression=|definition=|\.transform\(|\.warm\(|\[\"served\"\]")


def blocks():
    for page in [*ROOT.glob("README.md"), *sorted(ROOT.glob("docs/*.md"))]:
        text = page.read_text()
        for block in re.finditer(r"^```python\n(.*?)^```", text, re.MULTILINE | re.DOTALL):
            line = text.count("\n", 0, block.start(1))
            marks = [pytest.mark.needs_compiler] if COMPILES.search(block[1]) else []
            yield pytest.param(page, "\n" * line + block[1], id=f"{page.name}:{line}", marks=marks)


def test_the_manual_has_blocks():
    assert any(block.id.startswith("python.md") for block in blocks())


@pytest.mark.parametrize(("page", "code"), list(blocks()))
def test_block_runs_and_prints_what_its_comments_say(page, code, capsys):
    try:
        exec(compile(code, page, "exec"), {"__name__": "block"})
    except ModuleNotFoundError as error:
        if error.name not in OPTIONAL:
            raise
        pytest.skip(f"{error.name} is not installed")
    promised = re.findall(r"^ *print\(.*\)  # (.*)$", code, re.MULTILINE)
    assert capsys.readouterr().out.splitlines() == promised


def run_example(*arguments):
    return subprocess.run([sys.executable, EXAMPLE, *arguments], capture_output=True, text=True)


def test_the_example_prints_a_files_statistics(tmp_path):
    from safetensors.numpy import save_file

    weights = {
        "bias": np.array([3, -4], np.float32),
        "matrix": np.array([[1, -2, 2], [-12, 0, 4]], ml_dtypes.bfloat16),
        "positions": np.arange(3),
    }
    save_file(weights, tmp_path / "model.safetensors")
    result = run_example(tmp_path / "model.safetensors")
    assert result.returncode == 0, result.stderr
    assert re.findall(r"absmax (.*)", result.stdout) == ["4", "2 12"]
    assert re.findall(r"norm +(\S+)", result.stdout) == ["5", "13"]
    assert "2 weights" in result.stdout


def test_the_example_names_a_file_that_it_cannot_read():
    result = run_example(__file__)
    assert result.returncode == 2
    assert f"cannot read {__file__}" in result.stderr
