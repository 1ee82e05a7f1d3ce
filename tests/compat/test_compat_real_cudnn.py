"""One program built against the real cuDNN, without and with libdynreduce_cudnn.so preloaded."""

import dataclasses
import itertools
import os

import numpy as np
import pytest
from compat_build import BUILD
from cudnn_calls import OPS, TYPES, Call, NoDeviceError, Program, make_on_gpu
from cudnn_expected import assert_right

NAN, INF = np.nan, np.inf
LARGEST = float(np.finfo(np.float32).max)
SMALL = ((4, 6, 5), (4, 1, 1))
LARGE = [((3, 5000, 2), (3, 1, 2)), ((70, 4, 33), (1, 4, 1))]
A = np.random.default_rng(0).integers(-9, 10, (3, 7, 4)) / 4
ARGMAX = Call("MAX", A, (3, 1, 4), indices=True)
LONG_ARGMAX = Call("MAX", np.resize(A, (3, 50000, 2)), (1, 1, 1), indices=True)


def started(preloaded):
    if not (BUILD / "tests/compat/cudnn_program").exists():
        pytest.skip("the build found no cuDNN")
    try:
        return Program("cudnn_program", "cuda", preloaded)
    except NoDeviceError:
        pytest.skip("no CUDA device")


@pytest.fixture(scope="module")
def theirs():
    with started(preloaded=False) as program:
        yield program


@pytest.fixture(scope="module")
def ours():
    with started(preloaded=True) as program:
        yield program


def data_for(op, dtype, lengths):
    """Sums and products of these are exact. They have ties, and one output has several NaNs."""
    random = np.random.default_rng(1)
    if op.startswith("MUL"):
        a = random.choice([1.0, -1.0], lengths)
        a.flat[random.choice(a.size, 10)] = [2] * 9 + [0]
    else:
        a = random.integers(-9, 10, lengths) / (1 if dtype == "i8" else 4)
    if dtype != "i8":
        a[1, 1:4, 1] = NAN
    return a


def test_every_operation_type_and_option(theirs):
    accepted = [
        types
        for types in itertools.product(TYPES, TYPES, ("f16", "f32", "f64"))
        if theirs.make(Call("ADD", abs(A), (3, 1, 4), *types)).status == 0
    ]
    assert len(accepted) >= 8
    calls = [
        Call(op, data_for(op, types[0], lengths), c_lengths, *types, propagates_nan, indices)
        for types in accepted
        for lengths, c_lengths in [SMALL, *(LARGE if set(types) == {"f32"} else [])]
        for op, propagates_nan, indices in itertools.product(OPS, (False, True), (False, True))
    ]
    replies = make_on_gpu(calls, True, processes=min(14, len(os.sched_getaffinity(0))))
    for call, reply in zip(calls, replies, strict=True):
        assert_right(call, reply)
        assert_right(call, theirs.make(call))


@pytest.mark.parametrize(
    "call",
    [
        *(Call(op, A, (3, 1, 4), alpha=-2, beta=0.5) for op in ("MUL", "MIN", "NORM1")),
        Call("ADD", A, (3, 1, 4), earlier_c=NAN),
        Call("ADD", A, (3, 1, 4), "f64", "f64", "f64", alpha=1 + 2**-40),
        Call("MUL_NO_ZEROS", 0 * A, (3, 1, 4)),
        *(dataclasses.replace(ARGMAX, indices_type=code) for code in (1, 2, 3)),
        dataclasses.replace(ARGMAX, c_strides=(1, 1, 3)),
        dataclasses.replace(ARGMAX, c_strides=(10, 10, 2)),
        dataclasses.replace(ARGMAX, a_strides=(28, -4, 1)),
        dataclasses.replace(ARGMAX, a_strides=(1, 3, 21), c_lengths=(1, 1, 4)),
        dataclasses.replace(LONG_ARGMAX, captures=True),
        dataclasses.replace(LONG_ARGMAX, indices=False, sized_op="ADD", workspace_shift=4),
    ],
)
def test_conventions(theirs, ours, call):
    for program in (theirs, ours):
        reply = program.make(call)
        assert_right(call, reply)
        assert (reply.graph_nodes > 0) == call.captures


@pytest.mark.parametrize(
    "call",
    [
        dataclasses.replace(ARGMAX, c_lengths=(3, 2, 4)),
        dataclasses.replace(ARGMAX, c_lengths=(3, 1, 4, 1)),
        dataclasses.replace(ARGMAX, c_lengths=A.shape),
        dataclasses.replace(ARGMAX, indices_lack=1),
        dataclasses.replace(LONG_ARGMAX, workspace_lack=1),
    ],
)
def test_refusals(theirs, ours, call):
    assert theirs.make(call).status == ours.make(call).status == 2000


@pytest.mark.parametrize(
    ("op", "element", "their_value"),
    [
        ("MAX", -INF, -LARGEST),
        ("MIN", INF, LARGEST),
        ("MAX", NAN, -LARGEST),
        ("AMAX", NAN, 0),
        ("NORM2", 1e30, INF),
        ("NORM2", 1e-30, 0),
    ],
)
def test_where_cudnn_is_wrong(theirs, ours, op, element, their_value):
    call = Call(op, np.full((1, 1, 4), element), (1, 1, 1), indices=True)
    assert_right(call, ours.make(call))
    assert theirs.make(call).c.item() == their_value


@pytest.mark.parametrize(
    "call", [Call("ADD", A[0], (7, 1)), Call("ADD", A, (3, 1, 4), "bf16", "bf16")]
)
def test_lifted_limits(theirs, ours, call):
    assert_right(call, ours.make(call))
    assert theirs.make(call).status != 0
