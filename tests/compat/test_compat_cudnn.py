"""libdynreduce_cudnn.so on the CPU, in front of a stand-in for cuDNN."""

import dataclasses

import numpy as np
import pytest
from compat_build import BUILD, exports_of, output_of
from cudnn_calls import OPS, TYPES, Call, Program
from cudnn_expected import assert_right

A = np.array([[2, -4, 0, 1], [3, 3, -1, 2]], float)
SUM = Call("ADD", A, (2, 1))
ARGMAX = Call("MAX", A, (2, 1), indices=True)
LONG = np.resize([1.0, 0, 3, 0], (1, 1 << 22))


@pytest.fixture(scope="module")
def program():
    with Program("cudnn_program_on_stand_in", "cpu", preloaded=True) as running:
        yield running


@pytest.mark.parametrize("op", OPS)
def test_operations(program, op):
    call = Call(op, A, (2, 1), alpha=-2, beta=0.5, indices=op in ("ADD", "MAX"))
    assert_right(call, program.make(call))


@pytest.mark.parametrize("dtype", TYPES)
def test_types(program, dtype):
    a = abs(A) if dtype == "u8" else A
    call = Call("ADD", a * 30, (2, 1), dtype, dtype, alpha=2)
    assert_right(call, program.make(call))


@pytest.mark.parametrize("propagates_nan", [False, True])
def test_nan_and_negative_strides(program, propagates_nan):
    a = np.where(A == 1, np.nan, A)
    call = dataclasses.replace(ARGMAX, a=a, a_strides=(5, -1), propagates_nan=propagates_nan)
    assert_right(call, program.make(call))


def test_indices_are_packed_and_of_32_bits_whatever_is_asked(program):
    a = np.random.default_rng(0).integers(0, 9, (2, 3, 4))
    call = Call("MAX", a, (2, 3, 1), indices=True, indices_type=1, c_strides=(1, 2, 1))
    assert_right(call, program.make(call))


def test_a_workspace_serves_another_operation(program):
    call = dataclasses.replace(ARGMAX, a=LONG, c_lengths=(1, 1), sized_op="ADD", workspace_shift=4)
    assert_right(call, program.make(call))


@pytest.mark.parametrize(
    ("call", "status", "old_status"),
    [
        (dataclasses.replace(SUM, c_lengths=(2, 2)), 2000, 3),
        (dataclasses.replace(ARGMAX, indices_lack=1), 2000, 3),
        (dataclasses.replace(SUM, c_lengths=A.shape), 2000, 3),
    ],
)
def test_statuses(program, call, status, old_status):
    reply = program.make(call)
    assert reply.status == status
    assert (reply.c == call.earlier_c).all()
    with Program("cudnn_program_on_stand_in", "cpu", True, STAND_IN_VERSION="8907") as old:
        assert old.make(call).status == old_status


def test_linking_first_is_as_good_as_preloading():
    with Program("cudnn_program_on_stand_in", "cpu", preloaded=False) as alone:
        assert alone.make(SUM).status == 1
    with Program("cudnn_program_linked_first", "cpu", preloaded=False) as linked:
        assert_right(SUM, linked.make(SUM))


def test_the_program_asks_for_versioned_symbols_as_with_the_real_library():
    symbols = output_of("nm", "--dynamic", BUILD / "tests/compat/cudnn_program_on_stand_in")
    assert "cudnnReduceTensor@libcudnn.so.9" in symbols


def test_exports():
    assert exports_of("libdynreduce_cudnn.so") == {
        "cudnnGetReductionIndicesSize",
        "cudnnGetReductionWorkspaceSize",
        "cudnnReduceTensor",
    }
