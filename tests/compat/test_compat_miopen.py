"""Runs the C programs that know only MIOpen's API."""

import re
import subprocess

import pytest
from compat_build import BUILD, NO_DEVICE, ROOT, environment, exports_of

PRELOAD = "libdynreduce_miopen_preload.so"
on_each_backend = pytest.mark.parametrize("backend", ["cuda", "cpu"])


def run(program, *arguments, preload=None):
    command = [BUILD / "tests/compat" / program, *arguments]
    done = subprocess.run(
        command, capture_output=True, text=True, env=environment(preload), check=False
    )
    if done.returncode == NO_DEVICE:
        pytest.skip("no CUDA device")
    return done


def assert_passed(done):
    assert done.returncode == 0, done.stdout + done.stderr
    assert re.fullmatch(r"\d\d+ checks, 0 failed\n", done.stdout)


@on_each_backend
def test_linked_and_preloaded_reductions(backend):
    linked = run("miopen_reductions", backend)
    assert_passed(linked)
    assert "miopenReduceExtremeForward: dim 2 is out of range: x has axes 0 to 1" in linked.stderr

    preloaded = run("miopen_reductions_on_stand_in", backend, "preloaded", preload=PRELOAD)
    assert_passed(preloaded)
    assert "spans 17179869204 bytes, but MIOpen reports lengths [1, 5]" in preloaded.stderr


def test_the_stand_in_alone_reduces_nothing():
    assert run("miopen_reductions_on_stand_in", "cpu").returncode == 1


@on_each_backend
def test_handles_and_descriptors(backend):
    assert_passed(run("miopen_objects", backend))


def test_exports():
    header = (ROOT / "compat/include/miopen/miopen.h").read_text()
    declared = set(re.findall(r"\b(miopen\w+)\(", header))
    assert exports_of("libdynreduce_miopen.so") == declared
    assert exports_of(PRELOAD) == {
        "miopenGetReductionIndicesSize",
        "miopenGetReductionWorkspaceSize",
        "miopenReduceTensor",
        "miopenReduceExtremeForward",
        "miopenGetReduceCalculationWorkspaceSize",
        "miopenReduceCalculationForward",
    }
