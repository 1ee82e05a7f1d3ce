"""One rank's fault gives all ranks the same error, and leaves their group usable."""

import resource
from unittest import mock

import numpy as np
import pytest

import dynreduce

pytest.importorskip("torch", reason="PyTorch is not installed")

import torch
from sharded_checks import assert_all_raise, check_whole, tame
from torch.autograd import forward_ad
from world import reduce

X = tame(14, 433)
PROBLEM = {"pieces": [X] * 3, "op": "sum", "axis": 1, "shard_axis": 1}


@pytest.fixture(autouse=True)
def the_group_stays_usable(world):
    yield
    check_whole(world, 3, X, [140, 0, 293], "argmax", 1, 1)


def scaled(factor, text="x * k"):
    return dynreduce.Operation(expression=text, parameters={"k": factor})


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"op": "max"}, "op is sum on rank 0, but max on rank 2"),
        ({"op": ("sum", "sum")}, "op is sum on rank 0, but sum, sum on rank 2"),
        ({"axis": None}, "axis is (1,) on rank 0, but (0, 1) on rank 2"),
        ({"shard_axis": 0}, "shard_axis is 1 on rank 0, but 0 on rank 2"),
        ({"x": X[:13]}, "the shape of x is (14, *) on rank 0, but (13, *) on rank 2"),
        ({"x": X[..., None]}, "the shape of x is (14, *) on rank 0, but (14, *, 1) on rank 2"),
        ({"x": X.astype(np.float64)}, "the type of x is float32 on rank 0, but float64 on rank 2"),
        ({"x": []}, "x is a tensor on rank 0, but a list on rank 2"),
        ({"dtype": "f16"}, "dtype is float32 on rank 0, but float16 on rank 2"),
        ({"out": np.zeros(14, np.float16)}, "dtype is float32 on rank 0, but float16 on rank 2"),
        ({"keepdims": True}, "keepdims is False on rank 0, but True on rank 2"),
        ({"nan": "omit"}, "nan is propagate on rank 0, but omit on rank 2"),
        ({"ties": "last"}, "ties is first on rank 0, but last on rank 2"),
        ({"correction": 1}, "correction is 0.0 on rank 0, but 1.0 on rank 2"),
        ({"reproducible": True}, "reproducible is False on rank 0, but True on rank 2"),
    ],
)
def test_ranks_disagree(world, change, cause):
    errors = world.attempt(3, **PROBLEM, changes={2: change})
    assert_all_raise(errors, ValueError, "rank 2 disagrees with rank 0", cause)


@pytest.mark.parametrize(
    ("op", "cause"),
    [(scaled(3), "the parameters"), (scaled(2, " " * 60_000 + "x / k"), "the operations' code")],
)
def test_users_operations_disagree(world, op, cause):
    # With the shard axis kept, nothing is compiled before the ranks have agreed.
    errors = world.attempt(3, [X] * 3, scaled(2), 1, changes={1: {"op": op}})
    assert_all_raise(errors, ValueError, "rank 1 disagrees with rank 0", cause)


def test_lists_disagree(world):
    errors = world.attempt(3, [[], [X], [X.astype(np.float64)]], "sum")
    assert_all_raise(errors, ValueError, "32 bits on rank 1, but float64 on rank 2", "may mix")
    errors = world.attempt(3, [[X, X.astype(np.float64)], [], []], "sum")
    assert_all_raise(errors, ValueError, "x[1] is float64", "with dtype=float64")
    errors = world.attempt(3, [[X], [], [X[:, :99]]], "argmax", (0, 1))
    assert_all_raise(errors, ValueError, "(*, 433) on rank 0, but (*, 99) on rank 2")
    errors = world.attempt(3, [[X], [X, X[:, :99]], []], "sum", 0)
    assert_all_raise(errors, ValueError, "rank 1 failed", "x[1] is of shape (*, 99)")
    assert_all_raise(world.attempt(3, [[]] * 3, "sum", 0), ValueError, "empty list on every rank")


class Unprintable(Exception):
    def __str__(self):
        raise self

    def __index__(self):
        raise self


@pytest.mark.parametrize(
    ("change", "kind", "cause"),
    [
        ({"x": None}, TypeError, "x is a NoneType"),
        ({"x": [X, "text"]}, TypeError, "x[1] is a str"),
        ({"x": X.astype(np.complex64), "library": "numpy"}, TypeError, "complex64"),
        ({"x": torch.empty(14, 3, device="meta")}, TypeError, "cannot be used"),
        ({"x": X[0, :1].reshape(()), "axis": None}, ValueError, "pass [x]"),
        ({"op": "amax"}, ValueError, "absmax"),
        ({"op": {}}, TypeError, "op is {}"),
        ({"axis": 2}, ValueError, "axis 2"),
        ({"axis": "1"}, TypeError, "axis is '1'"),
        ({"axis": Unprintable()}, RuntimeError, "Unprintable"),
        ({"shard_axis": 10**30}, ValueError, "it must be from -2 to 1"),
        ({"shard_axis": 1.0}, TypeError, "shard_axis is 1.0"),
        ({"nan": "\udc80" + "é" * 9000}, ValueError, "nan is"),
        ({"indices": True}, ValueError, "returns no indices"),
        ({"out": np.zeros(15, np.float32)}, ValueError, "out has shape (15,)"),
        ({"out": 0}, TypeError, "out is a int"),
        ({"keepdim": True}, TypeError, "unexpected keyword argument 'keepdim'"),
        ({"dim": 1}, TypeError, "dynreduce calls it axis"),
        ({"dtype": "i8"}, ValueError, "'i8' is ambiguous"),
    ],
)
def test_a_bad_argument(world, change, kind, cause):
    errors = world.attempt(3, **PROBLEM, changes={1: change})
    assert_all_raise(errors, kind, "rank 1 failed: ", cause)


def test_a_variance_has_no_reproducible_mode(world):
    errors = world.attempt(3, **PROBLEM | {"op": "var"}, reproducible=True)
    assert_all_raise(errors, ValueError, "var has no reproducible mode in shards or over ranks")


def reduce_made(make=None, **keywords):
    return reduce(**keywords | (make() if make else {}))


def needing_a_gradient():
    return {"x": torch.ones(14, 3, requires_grad=True)}


class Wrapper(torch.Tensor):
    @classmethod
    def __torch_dispatch__(cls, *arguments):
        raise NotImplementedError


def without_memory():
    return {"x": torch.Tensor._make_wrapper_subclass(Wrapper, (14, 3))}


def freed(tensor):
    view = tensor[1:]
    tensor.untyped_storage().resize_(0)
    return view


def with_freed_storage():
    return {"x": freed(torch.ones(15, 3))}


def with_freed_out():
    return {"out": freed(torch.ones(15))}


def with_a_mask():
    class Variable:
        def __array__(self, dtype=None, copy=None):
            return np.ma.masked_less(X, 0)

    return {"x": [Variable()]}


def overlapping_out():
    return {"out": torch.ones(1).expand(14)}


def out_within_x():
    x = torch.ones(14, 3)
    return {"x": x, "out": x[:, 1]}


def indices_over_values():
    indices = torch.zeros(14, dtype=torch.int32)
    return {"op": "max", "indices": True, "out": (indices.view(torch.float32), indices)}


@pytest.mark.parametrize(
    ("make", "kind", "cause"),
    [
        (needing_a_gradient, ValueError, "requires a gradient"),
        (without_memory, TypeError, "to_local()"),
        (with_freed_storage, ValueError, "x, of shape (14, 3), reaches beyond its storage"),
        (with_freed_out, ValueError, "out, of shape (14,), reaches beyond its storage"),
        (with_a_mask, TypeError, "mask would be ignored"),
        (overlapping_out, ValueError, "overlaps itself"),
        (out_within_x, ValueError, "out overlaps x"),
        (indices_over_values, ValueError, "out overlaps another array of out"),
    ],
)
def test_a_bad_tensor(world, make, kind, cause):
    errors = world.attempt(3, **PROBLEM, function=reduce_made, changes={0: {"make": make}})
    assert_all_raise(errors, kind, "rank 0 failed: ", cause)


def reduce_within_grad(outer=None, group=None, **_):
    point = torch.ones(3)

    def gradient(s):
        def scaled(t):
            return (t * dynreduce.distributed.reduce(s, "sum", group=group)).sum()

        return torch.func.grad(scaled)(point)

    if outer == "jvp":
        return torch.func.jvp(gradient, (point,), (point,))
    with forward_ad.dual_level():
        return gradient(forward_ad.make_dual(point, point) if outer else point).tolist()


@pytest.mark.parametrize(
    ("outer", "kind", "cause"),
    [("jvp", TypeError, "transform of torch.func"), ("dual", ValueError, "requires a gradient")],
)
def test_an_outer_tangent_is_not_dropped(world, outer, kind, cause):
    errors = world.attempt(3, **PROBLEM, function=reduce_within_grad, changes={1: {"outer": outer}})
    assert_all_raise(errors, kind, "rank 1 failed: ", cause)


def test_faults_that_only_the_whole_shows(world):
    errors = world.attempt(3, [X[:0]] * 3, "argmax")
    assert_all_raise(errors, ValueError, "rank 0 failed (and so did ranks 1, 2)", "has no index")
    errors = world.attempt(3, [X[0, :100]] * 3, "argmax", dtype="int8")
    assert_all_raise(errors, ValueError, "cannot hold the indices of 300")
    errors = world.attempt(3, [X] * 3, "sum", 1, changes={2: {"out": np.zeros(14, np.float32)}})
    assert_all_raise(errors, ValueError, "rank 2 failed", "the result has shape (42,)")


@pytest.mark.needs_compiler
def test_a_text_that_does_not_compile(world):
    errors = world.attempt(2, [X[0]] * 2, dynreduce.Operation(expression="oops"))
    assert_all_raise(errors, RuntimeError, "rank 0 failed (and so did rank 1)", "oops")


def test_a_subgroups_error_gives_the_global_rank_too(world):
    errors = world.attempt("odd", [X, None], "sum")
    assert_all_raise(errors, TypeError, "rank 1 (global rank 3) failed")


def reduce_within(spare=None, **keywords):
    limits = resource.getrlimit(resource.RLIMIT_AS)
    with open("/proc/self/statm") as sizes:
        used = int(sizes.read().split()[0]) * resource.getpagesize()
    try:
        if spare:
            resource.setrlimit(resource.RLIMIT_AS, (used + spare, limits[1]))
        return reduce(x=torch.ones(()).expand(keywords.pop("x")), **keywords)
    finally:
        resource.setrlimit(resource.RLIMIT_AS, limits)


@pytest.mark.parametrize(("shape", "axis"), [((1, 2**24), 0), ((2**24, 0), 1)])
def test_a_rank_runs_out_of_memory(world, shape, axis):
    changes = {1: {"spare": 32 << 20}}
    errors = world.attempt(2, [shape] * 2, "sum", axis, function=reduce_within, changes=changes)
    assert_all_raise(errors, RuntimeError, "rank 1 failed", "allocate")


def reduce_failing_in(step=None, **keywords):
    if step is None:
        return reduce(**keywords)
    with mock.patch(f"dynreduce._sharded.{step}", side_effect=MemoryError("no room")):
        return reduce(**keywords)


@pytest.mark.parametrize(
    ("step", "op", "axis", "x"),
    [
        ("states.Steps.reduce", "sum", None, X),
        ("states.Steps.reduce", "sum", 0, X),
        ("states.Steps.reduce", "sum", None, []),
        ("states.Steps.reduce", "argmax", 0, X),
        ("states.Steps.finish", "sum", 0, X),
        ("states.Steps.finish", "argmax", None, []),
        ("results.copy_to_twin", "sum", 0, X),
        ("routes.Parts", "sum", 1, X),
    ],
)
def test_a_rank_fails_between_the_collectives(world, step, op, axis, x):
    others = [X] if isinstance(x, list) else X
    errors = world.attempt(
        3, [x, others, others], op, axis, function=reduce_failing_in, changes={0: {"step": step}}
    )
    assert_all_raise(errors, MemoryError, "rank 0 failed: no room")


def test_without_a_group_the_error_is_local():
    with pytest.raises(RuntimeError, match="init_process_group"):
        dynreduce.distributed.reduce(X, "sum")
    with pytest.raises(TypeError, match="group is 'all'"):
        dynreduce.distributed.reduce(X, "sum", group="all")
    with pytest.raises(ValueError, match="not in the group"):
        dynreduce.distributed.reduce(X, "sum", group=torch.distributed.GroupMember.NON_GROUP_MEMBER)
