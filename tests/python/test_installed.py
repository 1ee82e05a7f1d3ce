"""What pip installed: the module, its types, the programs, and the search for GPU libraries."""

import ast
import importlib.metadata
import json
import os
import subprocess
import sys
import sysconfig
from pathlib import Path

import numpy as np
import pytest

import dynreduce

PACKAGE = Path(dynreduce.__file__).parent
COMMANDS = Path(sysconfig.get_path("scripts"))


def run(*command, **options):
    return subprocess.run(command, capture_output=True, text=True, **options)


def test_the_installed_copy_reduces():
    assert PACKAGE.parent.samefile(sysconfig.get_path("platlib"))
    assert dynreduce.__version__ == importlib.metadata.version("dynreduce")
    assert dynreduce.sum(np.ones((6, 40), np.float32), 1).tolist() == [40] * 6


def test_the_stubs_declare_every_public_name():
    assert (PACKAGE / "py.typed").is_file()
    assert (PACKAGE / "_native.pyi").is_file()
    statements = ast.parse((PACKAGE / "__init__.pyi").read_text()).body
    declared = {each.target.id for each in statements if isinstance(each, ast.AnnAssign)}
    declared |= {
        each.name for each in statements if isinstance(each, (ast.FunctionDef, ast.ClassDef))
    }
    declared |= {
        name.asname
        for each in statements
        if isinstance(each, ast.ImportFrom)
        for name in each.names
        if name.asname
    }
    public = set(dynreduce.__all__)
    assert {name for name in declared if name[0] != "_"} == public


def test_the_programs_are_commands():
    assert sorted(os.listdir(PACKAGE / "bin")) == ["dynreduce-cache", "reduce_driver_online"]
    flags = ["--backend", "cpu", "-D", "6,40", "-R", "1", "-O", "sum", "-v", "1", "--json"]
    assert json.loads(run(COMMANDS / "reduce_driver_online", *flags).stdout)["verified"] is True
    assert run(COMMANDS / "reduce_driver_online", "--no-such-flag").returncode == 2
    assert "dynreduce-cache" in run(COMMANDS / "dynreduce-cache", "--help", check=True).stdout


OPEN_HIP = "from dynreduce._engines import engine_on; engine_on('hip', 0)"
EMIT_FOR_CUDA = ["-D", "6,40", "-O", "sum", "--emit", "kernels", "--arch", "sm_90"]


@pytest.mark.parametrize(
    ("library", "symbol", "command"),
    [
        ("torch/lib/libamdhip64.so", "hipInit", [sys.executable, "-c", OPEN_HIP]),
        (
            "nvidia/cu13/lib/libnvrtc.so.13",
            "nvrtcVersion",
            [COMMANDS / "reduce_driver_online", *EMIT_FOR_CUDA],
        ),
    ],
)
@pytest.mark.needs_compiler
def test_gpu_libraries_are_found_where_pip_puts_them(tmp_path, library, symbol, command):
    """The library has one function, so the engine names it as too old once it has found it."""
    path = tmp_path.resolve() / library
    path.parent.mkdir(parents=True)
    source = f'extern "C" void {symbol}() {{}}'
    run("c++", "-shared", "-xc++", "-", "-o", path, input=source, check=True)
    hidden = ("CUDA_PATH", "ROCM_PATH", "LD_LIBRARY_PATH")
    environment = {name: value for name, value in os.environ.items() if name not in hidden}
    result = run(*command, env=environment | {"PYTHONPATH": str(tmp_path)}, cwd=tmp_path)
    assert f"{path} is too old" in result.stderr
