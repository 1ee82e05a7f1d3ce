"""Reading and writing .npy files, and views of them."""

import io
import os
import resource
import subprocess

import ml_dtypes
import numpy as np
import pytest
from numpy.lib.format import write_array
from numpy.testing import assert_array_equal

BLOCK = np.arange(24, dtype="f4").reshape(2, 3, 4) - 5


def npy_bytes(array, version=None):
    stream = io.BytesIO()
    write_array(stream, np.asanyarray(array), version)
    return stream.getvalue()


def npz_bytes():
    stream = io.BytesIO()
    np.savez(stream, BLOCK)
    return stream.getvalue()


def with_header(text):
    return b"\x93NUMPY\1\0" + len(text).to_bytes(2, "little") + text.encode()


def with_shape(shape):
    return with_header(f"{{'descr': '<f4', 'fortran_order': False, 'shape': {shape}}}")


@pytest.mark.parametrize("version", [(1, 0), (2, 0), (3, 0)])
@pytest.mark.parametrize("order", "CF")
def test_versions_and_orders(cpu, version, order):
    (cpu.folder / "x.npy").write_bytes(npy_bytes(BLOCK.astype(">f4", order), version))
    cpu.run("--input x.npy -R 1 --output y.npy")
    assert_array_equal(cpu.load("y.npy"), BLOCK.sum(1), strict=True)


@pytest.mark.parametrize("byte_order", "<>")
@pytest.mark.parametrize("code", "f2 f4 f8 i1 i2 i4 i8 u1 u2 u4 u8 ?".split())  # noqa: SIM905
def test_every_type_is_read_and_converted(cpu, code, byte_order):
    array = (BLOCK if code[0] in "fi" else abs(BLOCK)).astype(byte_order + code)
    assert_array_equal(cpu.reduce(array, "-R 2 --dtype f32"), array.astype("f4").sum(2))


@pytest.mark.parametrize(
    ("name", "saved_as", "flag"),
    [
        ("bfloat16", None, "--dtype bf16"),
        ("bfloat16", "V2", "--bf16"),
        ("float8_e4m3fn", None, "--dtype f8e4m3"),
        ("float8_e5m2", "V1", "--dtype f8e5m2"),
        ("float8_e5m2", None, "--dtype f8e5m2"),
        ("float8_e5m2", None, "--dtype f64"),
        ("float8_e5m2", None, ""),
    ],
)
def test_the_floats_of_ml_dtypes_are_read(cpu, name, saved_as, flag):
    array = BLOCK.astype(getattr(ml_dtypes, name))
    result = cpu.reduce(array.view(saved_as or array.dtype), f"-R 2 {flag}")
    assert_array_equal(result, array.astype("f4").sum(2))


def test_bf16_in_the_other_byte_order(cpu):
    swapped = BLOCK.astype(np.dtype(ml_dtypes.bfloat16).newbyteorder(">"))
    assert_array_equal(cpu.reduce(swapped, "-R 2 --dtype bf16"), BLOCK.sum(2))


@pytest.mark.parametrize(
    ("name", "flag", "advice"),
    [
        ("bfloat16", "", "--dtype bf16"),
        ("bfloat16", "--half", "--dtype bf16"),
        ("bfloat16", "--dtype f8e4m3", "--dtype bf16"),
        ("float8_e4m3fn", "", "--dtype f8e4m3"),
        ("float8_e4m3fn", "--dtype bf16", "--dtype f8e4m3"),
    ],
)
def test_elements_of_no_stated_type_are_never_guessed(cpu, name, flag, advice):
    cpu.save("x.npy", BLOCK.astype(getattr(ml_dtypes, name)))
    assert advice in cpu.fails(f"--input x.npy --output y.npy {flag}")


def test_an_emitted_file_may_not_replace_the_input(cpu):
    cpu.save("x.npy", BLOCK)
    (cpu.folder / "launches.json").symlink_to("x.npy")
    assert "it is the input" in cpu.fails("--input x.npy --emit .")


def test_values_are_converted_before_they_are_reduced(driver):
    result = driver.reduce(np.full((2, 70_000), 1.003), "-R 1 --dtype bf16")
    assert_array_equal(result, np.float32([70_144, 70_144]), strict=True)


@pytest.mark.parametrize(
    ("shape", "axes"), [((), ()), ((0, 3), (0,)), ((0, 3), (1,)), ((3,), ()), ((1,) * 32, (5,))]
)
def test_edge_shapes(driver, shape, axes):
    array = np.full(shape, 2.5, "f4")
    result = driver.reduce(array, f"-R {axes[0] if axes else 'none'}")
    assert_array_equal(result, array.sum(axes), strict=True)


def test_any_nonzero_byte_of_a_bool_is_true(cpu):
    assert cpu.reduce(np.uint8([0, 1, 2, 255]).view(bool)) == 3


def test_views_take_the_data_in_the_order_of_the_file(driver):
    stored = np.asfortranarray(BLOCK).ravel("K")
    result = driver.reduce(np.asfortranarray(BLOCK), "-D 3,2 --strides -4,1 --offset 9 -R 1")
    assert_array_equal(result, stored[[9, 5, 1]] + stored[[10, 6, 2]])


def test_lengths_shape_a_flat_file(cpu):
    assert_array_equal(cpu.reduce(BLOCK.ravel(), "-D 2,3,4 -R 2"), BLOCK.sum(2))


def test_view_of_generated_data(driver):
    assert driver.json("-D 3,5 --strides -7,1 --offset 15 -R 1 -v 1")["verified"]


def piped(content):
    reading, writing = os.pipe()
    os.write(writing, content)
    os.close(writing)
    return os.fdopen(reading)


def test_input_from_a_pipe(cpu):
    line = "--input /dev/stdin -R 2 --output y.npy"
    with piped(npy_bytes(BLOCK)[:-1]) as short, piped(npy_bytes(BLOCK)) as whole:
        assert "truncated" in cpu.fails(line, stdin=short)
        cpu.run(line, stdin=whole)
    assert_array_equal(cpu.load("y.npy"), BLOCK.sum(2))


BROKEN = {
    "object": npy_bytes(np.array([None])),
    "structured": npy_bytes(np.zeros(2, [("a", "f4"), ("b", "i4")])),
    "complex": npy_bytes(np.zeros(2, "c8")),
    "string": npy_bytes(np.array(["text"])),
    "datetime": npy_bytes(np.zeros(2, "M8[s]")),
    "long double": npy_bytes(np.zeros(2, np.longdouble)),
    ".npz": npz_bytes(),
    "empty": b"",
    "not a .npy file": b"1,2,3\n",
    "version 4.0": b"\x93NUMPY\4\0",
    "truncated within its header": npy_bytes(BLOCK)[:40],
    "truncated: the header promises 96 bytes and the file has 95": npy_bytes(BLOCK)[:-1],
    "promises 4000000000000 bytes": with_shape("(1000000, 1000000)"),
    "claims 4294967295 bytes": b"\x93NUMPY\2\0\xff\xff\xff\xff",
    "overflows": with_shape("(4294967296, 4294967296)"),
    "a length of 0 or more": with_shape("(-1,)"),
    "more than 32 axes": with_shape((1,) * 33),
    "lacks 'shape'": with_header("{'descr': '<f4', 'fortran_order': False}"),
}


@pytest.mark.parametrize("cause", BROKEN)
def test_broken_files_are_refused_by_name(cpu, cause):
    (cpu.folder / "x.npy").write_bytes(BROKEN[cause])
    message = cpu.fails("--input x.npy --output y.npy")
    assert "x.npy" in message
    assert cause in message


def test_replacing_a_file_keeps_its_link_and_permissions(cpu):
    target = cpu.folder / "target.npy"
    target.write_text("old")
    target.chmod(0o600)
    (cpu.folder / "y.npy").symlink_to("target.npy")
    cpu.reduce(BLOCK, "-R 2")
    assert_array_equal(np.load(target), BLOCK.sum(2))
    assert target.stat().st_mode & 0o777 == 0o600


def test_a_pipe_is_written_and_not_replaced(cpu):
    os.mkfifo(cpu.folder / "pipe")
    with os.fdopen(os.open(cpu.folder / "pipe", os.O_RDONLY | os.O_NONBLOCK), "rb") as pipe:
        cpu.run("-D 2,4 -R 1 --output pipe 0 1")
        assert_array_equal(np.load(io.BytesIO(pipe.read())), [4, 4])


def test_a_failed_write_keeps_every_earlier_file(cpu):
    line = "-D 400000,4 -R 1 -O max --output y.npy --output-indices i.npy"
    cpu.run(f"{line} 0 1")

    def allow_the_values_but_not_the_indices():
        resource.setrlimit(resource.RLIMIT_FSIZE, (2_000_000, 2_000_000))

    assert "i.npy" in cpu.fails(f"{line} 1 1", 1, preexec_fn=allow_the_values_but_not_the_indices)


def test_a_lost_report_is_an_error_and_leaves_no_file(cpu):
    with open("/dev/full", "w") as full:
        assert "standard output" in cpu.fails("-D 2,4 -R 1 --output y.npy", 1, stdout=full)


def test_the_host_holds_one_copy_of_a_file(cpu):
    def peak_bytes(rows):
        with open(cpu.folder / "x.npy", "wb") as file:
            file.write(with_shape((rows, 4096)).replace(b"<f4", b">f4"))
            file.truncate(file.tell() + rows * 4096 * 4)
        command = cpu.command("--input x.npy -R 1 --output y.npy -v 1")
        process = subprocess.Popen(command, cwd=cpu.folder, env=cpu.environment)
        _, process.returncode, usage = os.wait4(process.pid, 0)
        assert process.returncode == 0
        return usage.ru_maxrss * 1024

    # A child's peak starts at its parent's and includes the compiler's, so compare large sizes.
    assert peak_bytes(24576) - peak_bytes(16384) < 1.5 * 8192 * 4096 * 4
