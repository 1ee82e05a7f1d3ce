"""--explain and --emit, which need no device."""

import ctypes
import json
import re
import struct

import numpy as np
import pytest

TARGETS = {"gfx90a": "hip", "sm_90": "cuda", "x86-64-v3": "cpu"}
SPLIT = "-D 3,4000000 -R 1"


def require_compiler(anywhere, arch):
    text = anywhere.run(f"{SPLIT} --explain --arch {arch}").stdout
    if missing := re.search("resources unknown: (.*)", text):
        assert "failed" not in missing[1]
        pytest.skip(missing[1])
    return text


@pytest.mark.parametrize("arch", TARGETS)
def test_explain_gives_every_solver_a_verdict(anywhere, arch):
    line = f"-D 100000,100000,100 -R 0,2 --explain --arch {arch} --output y.npy"
    report = anywhere.json(line)
    assert report["backend"] == TARGETS[arch]
    assert "time_us" not in report
    assert "general" in report["solvers"]
    text = anywhere.run(line).stdout
    for solver, standing in report["solvers"].items():
        assert re.match("chosen" if solver == report["solver"] else "slower|does not", standing)
        assert re.search(f"{solver} +{re.escape(standing)}", text)
    assert all(signature in text and arch in signature for signature in report["signatures"])
    assert not anywhere.files()


def test_explain_shows_the_plan_that_runs(driver):
    planned = driver.json("-D 2,4 -R 1 --explain")
    del planned["solvers"]
    assert planned.items() <= driver.json("-D 2,4 -R 1").items()


def test_explain_needs_no_compiler(cpu):
    cpu.environment["DYNREDUCE_CXX"] = "no-such-compiler"
    assert "launch 0" in cpu.run(f"{SPLIT} --explain").stdout


def test_explain_an_empty_output(cpu):
    assert "nothing is launched" in cpu.run("-D 0,3 -R 1 --explain").stdout


def test_explain_shows_resources(anywhere):
    assert re.search(r"[1-9]\d* vector registers.* 0 spills", require_compiler(anywhere, "gfx90a"))


@pytest.mark.parametrize("arch", TARGETS)
def test_emit(anywhere, arch):
    require_compiler(anywhere, arch)
    report = anywhere.json(f"{SPLIT} -O max -I 1 -S 2.5,0 --emit new/kernels --arch {arch}")
    folder = anywhere.folder / "new/kernels"
    launches = json.loads((folder / "launches.json").read_text())
    assert [launch["signature"] for launch in launches] == report["signatures"] != []
    for launch in launches:
        binary = folder / launch["binary"]
        assert binary.read_bytes().startswith(b"\x7fELF")
        assert launch["entry"].encode() in binary.read_bytes()
        assert launch["entry"] in binary.with_suffix(".src").read_text()
        assert len(launch["grid"]) == len(launch["block"]) == 3
        assert launch["shared_bytes"] >= 0
        arguments = bytes.fromhex(launch["arguments"])
        assert struct.pack("d", 2.5) in arguments
        assert set(launch["pointers"]) == {"input", "workspace", "output", "indices"}
        assert all(arguments[at : at + 8] == bytes(8) for at in launch["pointers"].values())
        if arch.startswith("gfx"):
            assert arguments.endswith(struct.pack("4I", launch["block"][0], *launch["grid"]))


def test_emitted_launches_compute_the_result(cpu):
    cpu.run("-D 3,400000 -R 1 --emit kernels")
    launches = json.loads((cpu.folder / "kernels/launches.json").read_text())
    buffers = {
        "input": (np.arange(1_200_000) % 7).astype("f4").reshape(3, -1),
        "output": np.empty(3, "f4"),
        "workspace": np.empty(launches[0]["workspace_bytes"], "u1"),
    }
    for launch in launches:
        arguments = np.frombuffer(bytes.fromhex(launch["arguments"]), "u8").copy()
        for name, offset in launch["pointers"].items():
            arguments[offset // 8] = buffers[name].ctypes.data
        kernel = ctypes.CDLL(str(cpu.folder / "kernels" / launch["binary"]))[launch["entry"]]
        for task in range(launch["grid"][0]):
            kernel(ctypes.c_void_p(arguments.ctypes.data), task)
    np.testing.assert_array_equal(buffers["output"], buffers["input"].sum(1))
