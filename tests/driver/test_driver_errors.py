"""Exit statuses and messages. Every failure must leave the directory as it was."""

import numpy as np
import pytest

BAD_USAGE = {
    "": "-D",
    "-D 2,3 --frobnicate": "--frobnicate",
    "-D 2,3 1 1 7": "7",
    "-D 2,3 1 -4": "-4",
    "-D 2,3 ones 1": "ones",
    "-D 2,3 --correction --json": "--correction needs a value",
    "-D 2,x": "'x'",
    "-D 2,,3": "-D",
    "-D 2,-3": "-3",
    "-D 2.5": "2.5",
    "-D 99999999999999999999": "overflow",
    "-D 4294967296,4294967296": "overflow",
    "-D " + ",".join("1" * 33): "at most 32",
    "-D 2,3 -R 2": "axis 2 is out of range",
    "-D 2,3 -R -3": "axis -3 is out of range",
    "-D 2,3 -R 4294967296": "4294967296",
    "-D 2,3 -R 1,-1": "repeated",
    "-D 2,3 -R ''": "none",
    "-D 2,3 -O 9": "0 to 8",
    "-D 2,3 -O median": "median",
    "-D 2,3 -O amax": "'max' (NumPy's amax) or 'absmax'",
    "-D 2,3 -O 0,0,0,0,0,0,0,0,0": "from 1 to 8",
    "-D 2,3 -O min -O max": "disagree",
    "-D 2,3 -C 4": "-C",
    "-D 2,3 -C 2 -O 3": "-C",
    "-D 2,3 -S 1": "alpha,beta",
    "-D 2,3 -S 1,x": "'x'",
    "-D 2,3 -v 2": "0 or 1",
    "-D 2,3 --half --double": "disagree",
    "-D 2,3 --int8 --dtype f32": "disagree",
    "-D 2,3 --half -W 0 --out-dtype f32": "disagree",
    "-D 2,3 -O max -N 0 --nan propagate": "disagree",
    "-D 2,3 -N 1 --nan omit": "disagree",
    "-D 2,3 -O max,sum -N 0": "--nan omit",
    "-D 2,3 -O max -I 0 --output-indices i.npy": "disagree",
    "-D 2,3 --dtype f128": "f128",
    "-D 2,3 --out-dtype f8e4m3": "f8e4m3",
    "-D 2,3 --index-dtype i16": "i64 or i32",
    "-D 2,3 --nan maybe": "propagate or omit",
    "-D 2,3 --ties any": "first or last",
    "-D 2,3 -O var --correction nan": "--correction",
    "-D 2,3 -O prod --reproducible": "reproducible",
    "-D 2,0 -R 1 -O argmax": "no index",
    "-D 3000000000 --strides 0 -O argmax --index-dtype i32": "i32",
    "-D 3000000000 --strides 0 -O max -I 1 -o 1": "32-bit",
    "-D 2,3 --backend metal": "metal",
    "-D 2,3 --device -1": "--device",
    "-D 2,3 --arch sm_90": "--explain",
    "-D 2,3 --explain --arch gfx9999": "gfx9999",
    "-D 2,3 --emit kernels --arch gfx9999": "gfx9999",
    "-D 2,3 --explain --arch sm_90 --backend hip": "disagree",
    "-D 2,3 --emit x.npy/kernels": "x.npy",
    "-D 2,3 --offset 1": "--strides",
    "-D 2,3 --strides 1": "2 strides",
    "-D 2,3 --strides 9223372036854775807,1": "overflow",
    "--input x.npy --strides 1,1": "-D",
    "--input x.npy -D 3,2": "disagree",
    "--input x.npy -D 2,3 --strides 3,1 --offset 1": "past the end",
    "--input x.npy -D 2,3 --strides -3,1 --offset 2": "before the start",
    "--input x.npy -D 2 --strides 1 --offset -1": "--offset",
    "--input missing.npy": "missing.npy",
    "--input .": "directory",
    "--input x.npy --output ./x.npy": "is the input",
    "-D 2,3 --output missing/y.npy": "missing/y.npy",
    "-D 2,3 --output .": "directory",
    "-D 2,3 -O min,max --output y.npy": "one for each",
    "-D 2,3 -O min,max --output-indices i.npy": "one for each",
    "-D 2,3 --output-indices i.npy": "min, max and absmax",
    "-D 2,3 -O argmax --output-indices i.npy": "write to --output",
    "-D 2,3 -O max --output y.npy --output-indices ./y.npy": "twice",
    "-D 2,3 -O max --output x.npy --output-indices missing/i.npy": "missing/i.npy",
}


@pytest.mark.parametrize("line", BAD_USAGE)
def test_bad_usage(anywhere, line):
    anywhere.save("x.npy", np.ones((2, 3), "f4"))
    assert BAD_USAGE[line] in anywhere.fails(line)


@pytest.mark.parametrize(
    "sizes",
    [
        "-D 1000000,1000000",
        "-D 1000000,1000000 --strides 0,0 -R none",
        "-D 2 --strides 100000000000000",
    ],
)
def test_too_large_for_memory(driver, sizes):
    assert "memory" in driver.fails(f"{sizes} --output y.npy").lower()


def test_missing_device(driver):
    assert "99" in driver.fails("-D 2,3 --device 99 --output y.npy", 1)


def test_missing_back_end(absent):
    assert absent.backend in absent.fails("-D 2,3 --output y.npy --json", 1).lower()
    assert "--arch" in absent.fails("-D 2,3 --emit kernels", 1)
    assert "axis 2" in absent.fails("-D 2,3 -R 2")


@pytest.mark.parametrize("work", ["--output y.npy", "--emit new/kernels"])
def test_failing_compiler(cpu, work):
    """It passes an empty source. Otherwise it would count as no compiler."""
    cpu.environment["DYNREDUCE_CACHE"] = "off"
    cpu.environment["DYNREDUCE_CXX"] = cpu.write_program(
        "broken", '[ -s "$4" ] || exit 0; echo out of order; exit 3'
    )
    assert "out of order" in cpu.fails(f"-D 2,3 {work}", 1)


def test_a_wrong_result_exits_1_and_writes_no_output(faulty):
    before = faulty.files()
    done = faulty.run("-D 2,4 -R 1 -O 3 -I 1 -v 1 --output y.npy 0 1", 1)
    assert "Indices different at position 0 (ref: 0, result: -1)\n" in done.stderr
    assert "wrong result" in done.stderr
    assert "acccurate" not in done.stdout
    assert faulty.json("-D 2,4 -R 1 -v 1", 1)["verified"] is False
    assert faulty.files() == before
