"""MIOpenDriver's sub-commands, output lines and files, on the default back end."""

import re
import subprocess

import numpy as np
import pytest
from compat_build import BUILD, environment

NUMBER = r"[0-9.e+-]+"


@pytest.fixture
def run(tmp_path):
    def run_driver(line, status=0, **variables):
        done = subprocess.run(
            [BUILD / "host/driver_online/MIOpenDriver", *line.split()],
            capture_output=True,
            text=True,
            cwd=tmp_path,
            env={**environment(), **variables},
            check=False,
        )
        assert done.returncode == status, done.stdout + done.stderr
        echo, *lines = done.stdout.splitlines()
        assert echo == f"MIOpenDriver {line}".strip()
        return done.stderr if status == 2 else lines

    return run_driver


def assert_lines(lines, *expected):
    """A # stands for a number."""
    pattern = re.escape("\n".join(expected)).replace(r"\#", NUMBER)
    assert re.fullmatch(pattern, "\n".join(lines)), lines


@pytest.mark.parametrize("command", ["reducefp16", "reduce", "reducefp64"])
def test_a_case_of_the_sweep(run, command):
    assert_lines(
        run(f"{command} -D 64,3,280,81 -R 0,2 -O 7 -C 1 -t 1 -i 10"),
        "GPU Kernel Time Reduction Elapsed: # ms",
        "ReduceTensor() Verifies on CPU and GPU (err=#)",
    )


def test_indices_from_a_file(run, tmp_path):
    x = np.random.default_rng(0).normal(size=(3, 4, 5)).astype(np.float32)
    x[0, 0, 0] = np.nan
    x.tofile(tmp_path / "x.bin")
    assert_lines(
        run("reduce -D 3,4,5 -R 2,0 -O 3 -I 1 -A 2 -B 1 -o 1 -d x.bin"),
        "ReduceTensor() with indices output Verifies on CPU and GPU (err=0, err2=0)",
    )
    rows = x.transpose(1, 0, 2).reshape(4, 15)
    assert (tmp_path / "dump_in.bin").read_bytes() == x.tobytes()
    for name in ("dump_out", "dump_outhost"):
        assert (tmp_path / f"{name}.bin").read_bytes() == np.nanmax(rows, 1).tobytes()
        indices = np.fromfile(tmp_path / f"{name}_indices.bin", np.int32)
        assert list(indices) == list(np.nanargmax(rows, 1))


def test_scales_apply_once(run, tmp_path):
    np.arange(6.0).tofile(tmp_path / "x.bin")
    flags = "--DimLengths 2,3 --DimsToReduce 1 --alpha -2 --beta 5 --iter 3 --verify 0 -o 1 -w 1"
    assert run(f"reducefp64 {flags} --in_data x.bin") == []
    assert list(np.fromfile(tmp_path / "dump_out.bin")) == [-5, -23]


def test_extremes(run):
    index_line = "Forward ReduceExtreme Incide Verifies on CPU and GPU"
    assert_lines(run("reduceextremebfp16 -X 21x50x37"), index_line)
    assert_lines(
        run("reduceextremefp16 -X 5x6x700 -R 2 -O 4 -t 1 -w 1"),
        "Wall-clock Time Forward ReduceExtreme Elapsed: # ms",
        "GPU Kernel Time Forward ReduceExtreme Elapsed: # ms",
        "Forward ReduceExtreme Verifies on CPU (0 < 0.0082)",
        index_line,
    )


def test_calculations(run):
    assert_lines(
        run("reducecalculation -F 1 -t 1"),
        "GPU Kernel Time Forward Reduce Calculation Elapsed: # ms",
        "Forward Reduce Calculation Verifies OK on CPU reference (# < 1.5e-06)",
    )
    assert_lines(
        run("reducecalculationbfp16 -X 9x4x7 -O 1 -N 1"),
        "Forward Reduce Calculation Verifies OK on CPU reference (# < 0.0656)",
    )


@pytest.mark.parametrize(
    ("line", "failure"),
    [
        ("reduce -D 2,3 -R 1", "ReduceTensor() FAILED with error = "),
        ("reduceextreme -X 2x3", "Forward ReduceExtreme FAILED: Indice does not equal at 0"),
        ("reducecalculation -X 2x3", "Forward Reduce Calculation FAILED: "),
    ],
)
def test_a_wrong_result_is_reported(run, tmp_path, line, failure):
    compiler = tmp_path / "makes-idle-kernels"
    compiler.write_text(
        '#!/bin/sh\nfor word; do [ "$last" = -o ] && file=$word; last=$word; done\n'
        '[ -z "$file" ] || echo \'void dynreduce_kernel() {}\' | cc -xc -shared - -o "$file"\n'
    )
    compiler.chmod(0o755)
    (printed,) = run(f"{line} --backend cpu", 1, DYNREDUCE_CXX=str(compiler), DYNREDUCE_CACHE="off")
    assert printed.startswith(failure)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("", "choose from reduce, reducefp16"),
        ("conv", "'conv' is not a sub-command"),
        ("reduce -Q 1", "-Q"),
        ("reduce -D 2,3", "-R: '2' is not a whole number from 0 to 1"),
        ("reduce -R 1,1", "axis 1 is repeated"),
        ("reduce -O 8", "from 0 to 7"),
        ("reduce -C 3", "0 (half), 1 (float) or 6 (double)"),
        ("reduce -F 2", "-F: '2'"),
        ("reduce -d absent.bin", "cannot read 'absent.bin'"),
        ("reduce -D 2,3 -R 0 -d short.bin", "has 4 bytes; the input needs 24"),
        ("reduceextreme -X 2x0", "-X: '0'"),
        ("reducecalculation -O 3", "-O: '3' is not 1 or 2"),
    ],
)
def test_bad_usage(run, tmp_path, line, message):
    (tmp_path / "short.bin").write_bytes(bytes(4))
    assert message in run(line, 2)


def test_help(run):
    assert "reducecalculationbfp16" in run("--help")[1]
    assert any("--DimToReduce" in line for line in run("reduceextreme --help"))
