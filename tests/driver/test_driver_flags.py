"""What each flag does to a run, and the lines that the driver prints."""

import re

import numpy as np
import pytest
from numpy.testing import assert_array_equal

NUMBER = r"(\d+\.\d+)"
TIME_LINES = (
    rf"Average time : {NUMBER} ms\({NUMBER}, {NUMBER}\)\n"
    rf"Average transfer rate : {NUMBER} GBytes/second\n"
)
MATRIX = np.array([[3, -7, 5, 5], [1, 9, -2, 9]], "f4")
WITH_NAN = np.array([[1, np.nan, 4, 2]], "f4")


def dumped(driver, name, dtype="f4"):
    return np.fromfile(driver.folder / f"dump_{name}.bin", dtype)


@pytest.mark.parametrize("precision", ["", "--half -C 1", "--double"])
def test_original_command_line(driver, precision):
    output = driver.run(f"-D 64,3,280,81 -R 0,2 -O 7 {precision} -v 1 1 10").stdout
    match = re.fullmatch(TIME_LINES + r"error: \S+\nmax_diff: \S+, (\S+), (\S+)\n", output)
    total, prepare, reduce, rate, host, device = map(float, match.groups())
    assert total == pytest.approx(prepare + reduce, abs=2e-6)
    assert host == pytest.approx(device, rel=1e-3)
    input_bytes = 64 * 3 * 280 * 81 * {"": 4, "--half -C 1": 2, "--double": 8}[precision]
    assert input_bytes * 0.99 < rate * reduce * 1e6 < input_bytes * 1.5


def test_without_verifying_only_times_are_printed(anywhere):
    assert re.fullmatch(TIME_LINES, anywhere.run("-D 2,4 -R 1").stdout)


def test_help_lists_the_flags(anywhere):
    text = anywhere.run("--help").stdout
    assert all(word in text for word in ("--inLengths", "--output-indices", "nrepeat"))


def test_long_names_of_the_original_flags(cpu):
    line = "--inLengths=2,4 --reduceOp 3 --compType 1 --outType 1 --nanOpt 1 --indicesOpt 1"
    for axes in ("--toReduceDims", "--reduceDims"):
        done = cpu.run(f"{line} {axes} 1 --scales 2,0 --verify 1 --dumpout 0 --log 1 0 1")
        assert done.stdout.endswith(
            "error: 0\nmax_diff: 0, 2, 2\nIndices result is completely acccurate!\n"
            "in : 1,1,1,1,1,1,1,1\nout_host  : 2,2\nout_device: 2,2\n"
        )


@pytest.mark.parametrize(
    ("method", "values"), [(0, [1]), (1, range(-5, 5)), (2, range(1, 5)), (9, range(1, 5))]
)
def test_init_methods(cpu, method, values):
    cpu.run(f"-D 2,400 -R 1 -o 1 {method} 1")
    assert_array_equal(np.unique(dumped(cpu, "in")), values)


def test_data_is_filled_without_verifying(driver):
    driver.run("-D 2,4 -R 1 --output y.npy 0 1")
    assert_array_equal(driver.load("y.npy"), [4, 4])


def test_dumps_and_the_order_of_axes(driver):
    output = driver.run("-D 5,3,4 -R 2,0 -O 3 -I 1 -v 1 -o 1 1 2").stdout
    names = ["in", "out", "out_host", "indices", "indices_host"]
    assert output.endswith("".join(f"Write output to file dump_{name}.bin\n" for name in names))
    rows = dumped(driver, "in").reshape(5, 3, 4).transpose(1, 2, 0).reshape(3, 20)
    for source in ("", "_host"):
        assert_array_equal(dumped(driver, f"out{source}"), rows.max(1))
        assert_array_equal(dumped(driver, f"indices{source}", "i4"), rows.argmax(1))


@pytest.mark.parametrize("repeats", [0, 1, 5])
def test_scales_apply_once_whatever_the_repeats(driver, repeats):
    assert_array_equal(driver.reduce(MATRIX, f"-R 1 -S -2,0.5 0 {repeats}"), [-11.5, -33.5])


@pytest.mark.parametrize(
    ("flags", "computation"),
    [
        ("-O 0,1,2,3", "f32:sum/f32>f32,prod/f32>f32,min>f32,max>f32"),
        ("-O 4,5,6,7", "f32:absmax>f32,mean/f32>f32,norm1/f32>f32,norm2/f32>f32"),
        ("-O 8 -C 6", "f32:prod_nonzero/f64>f32"),
        ("-W 0 -I 1 -N 0", "f32:sum/f32>f32"),
        ("--half -C 0", "f16:sum/f32>f16"),
        ("--half -C 1 -W 3", "f16:sum/f32>f32"),
        ("--half -O 3 -C 2 -W 1", "f16:max>f16"),
        ("--double -C 3", "f64:sum/f64>f64"),
        ("--bf16", "bf16:sum/f32>bf16"),
        ("--int8 -C 2", "i8:sum/i64>i8"),
        ("--int8 -C 3 -O max,argmax", "i8:max>i8,argmax>i64"),
        ("--dtype i8", "i8:sum/i64>i64"),
        ("--half --dtype f16 --out-dtype u8", "f16:sum/f64>u8"),
        ("-O min,argmin -I 1 --index-dtype i32", "f32:min>f32+i32,argmin>i32"),
        ("-O min,absmax -N 0", "f32:min>f32,absmax>f32:omit"),
        ("-O argmax -N 0", "f32:argmax>i64"),
        ("--nan omit --reproducible", "f32:sum/f32>f32:omit:reproducible"),
    ],
)
def test_flags_choose_the_computation(cpu, flags, computation):
    assert f" {computation} " in cpu.json(f"-D 2,4 --explain {flags}")["signatures"][0]


def test_nan_options(driver):
    assert np.isnan(driver.reduce(WITH_NAN, "-R 1 -O 3"))
    assert np.isnan(driver.reduce(WITH_NAN, "-R 1 -O 0 -N 0"))
    assert driver.reduce(WITH_NAN, "-R 1 -O 3 -N 0") == 4


def test_int8_saturates(driver):
    assert_array_equal(driver.reduce(MATRIX * 10, "-R 1 --int8"), np.int8([60, 127]), strict=True)


def test_several_operations(driver):
    line = "-R 1 -O min,var,argmax,max --ties last --correction 1"
    line += " --output var.npy --output argmax.npy --output max.npy"
    line += " --output-indices imin.npy --output-indices imax.npy"
    assert_array_equal(driver.reduce(MATRIX, line), [-7, -2])
    np.testing.assert_allclose(driver.load("var.npy"), MATRIX.var(1, ddof=1), rtol=1e-5)
    for name, values in {"argmax": [3, 3], "max": [5, 9], "imin": [1, 2], "imax": [3, 3]}.items():
        assert_array_equal(driver.load(f"{name}.npy"), values)


def test_reproducible_sums_do_not_depend_on_the_order(driver):
    random = np.random.default_rng(1)
    values = (random.normal(size=3000) * 10 ** random.uniform(-6, 6, 3000)).astype("f4")
    rows = np.array([random.permutation(values) for _ in range(8)])
    assert len(set(driver.reduce(rows, "-R 1 --reproducible"))) == 1


def test_json_is_all_of_standard_output(driver):
    report = driver.json("-D 2,4 -R 1 -v 1 -l 1 -o 1 1 3")
    assert list(report) == [
        *("backend", "solver", "signatures", "workspace_bytes"),
        *("compiled", "compile_ms", "time_us", "verified"),
    ]
    assert (report["backend"], report["verified"]) == (driver.backend, True)
    assert report["time_us"] > 0
    assert driver.json("-D 2,4 -R 1")["verified"] is None


def test_only_static_mode_compiles_for_a_new_shape(driver):
    driver.environment["DYNREDUCE_CACHE"] = str(driver.folder / "kernels.db")
    first = driver.json("-D 40,64 -R 1 -v 1")
    assert first["compiled"] == len(first["signatures"])
    assert first["compile_ms"] > 0
    for lengths in ("40,64", "41,64"):
        later = driver.json(f"-D {lengths} -R 1 -v 1")
        assert (later["compiled"], later["compile_ms"]) == (0, 0)
        assert driver.json(f"-D {lengths} -R 1 -v 1 --static")["compiled"] > 0


def test_more_than_2_to_the_32_elements_in_a_broadcast_view(driver):
    driver.save("x.npy", np.ones(1 << 16, "i1"))
    driver.run("--input x.npy -D 65537,65536 --strides 0,1 --output y.npy")
    assert driver.load("y.npy") == 65537 * 65536
