"""Results on 1, 2, 3 and 5 processes over Gloo, compared with those on the whole tensor."""

import itertools
import math
import subprocess
import sys
from unittest import mock

import ml_dtypes
import numpy as np
import pytest

import dynreduce

pytest.importorskip("torch", reason="PyTorch is not installed")

import torch
from covering import FULL_RUN, covering
from libraries import counting
from sharded_checks import (
    OPERATIONS,
    P_NORM,
    REPRODUCIBLE,
    assert_all_raise,
    assert_close,
    check_whole,
    random_lengths,
    tame,
    wild,
)
from world import bits_of, reduce, split

# Rows of all these lengths take the same kernel, which saves most of the compiles.
SPLITS = {1: [433], 2: [140, 293], 3: [0, 433, 0], 5: [130, 0, 170, 133, 0]}


def test_the_list_has_every_operation():
    functions = set(dynreduce.__all__)
    transforms = {"softmax", "log_softmax", "rms_norm", "layer_norm", "quantize", "cross_entropy"}
    others = {"Operation", "distributed", "dot", "reduce", "torch", "transform", "warm"}
    assert functions - transforms - others == set(OPERATIONS)


@pytest.mark.parametrize(
    "op", OPERATIONS if FULL_RUN else [OPERATIONS[start::3] for start in range(3)], ids=str
)
def test_every_operation_matches_the_whole(world, op):
    whole = tame(14, 433)
    for ranks, lengths in SPLITS.items():
        check_whole(world, ranks, whole, lengths, op, axis=1, shard_axis=1)
        check_whole(world, ranks, whole[0], lengths, op)


@pytest.mark.parametrize("op", ["sum", REPRODUCIBLE[:7], REPRODUCIBLE[7:]], ids=str)
def test_reproducible_bits_are_the_same_for_every_split(world, op):
    random = np.random.default_rng(3)
    whole = wild(14, 433)
    for ranks in [*SPLITS] * 3:
        # Short pieces take further kernels, which are dear with many operations.
        lengths = random_lengths(random, 433, ranks) if FULL_RUN or op == "sum" else SPLITS[ranks]
        check_whole(world, ranks, whole, lengths, op, axis=1, shard_axis=1, reproducible=True)
        check_whole(world, ranks, whole[0], lengths, op, reproducible=True)


@pytest.mark.parametrize("axis", [0, 1])
def test_masks_and_weights_broadcast_against_each_piece(world, axis):
    whole, weights = tame(14, 433), np.arange(14, dtype=np.float32)[:, None]
    where = np.arange(433) % 7 > 2
    for op, options in (("mean", {"weights": weights}), ("argmax", {})):
        masks = {rank: {"where": mask} for rank, mask in enumerate(split(where, SPLITS[5]))}
        pieces = split(whole, SPLITS[5], 1)
        result = world.reduce(5, pieces, op, axis, shard_axis=1, changes=masks, **options)
        assert_close(result, dynreduce.reduce(whole, op, axis, where=where, **options))


def call_with_numpy(group, function="reduce", joined_elements=1 << 20, **keywords):
    with mock.patch("dynreduce._masks.JOINED_ELEMENTS", joined_elements):
        return getattr(dynreduce.distributed, function)(group=group, **keywords)


def test_a_dot_product_leaves_out_a_pair_with_a_nan(world):
    x, y = np.float32([1, 2, np.nan, 4]), np.float32([5, np.nan, 7, 8])
    options = {"function": "dot", "nan": "omit", "where": [True, True]}
    keywords = [options | {"x": x[part], "y": y[part]} for part in (slice(2), slice(2, 4))]
    assert world.run(2, call_with_numpy, keywords) == [37, 37]
    tensors = [{"x": torch.ones(2), "y": torch.full((2,), 3.0), "function": "dot"}] * 2
    assert world.run(2, call_with_numpy, tensors) == [12, 12]
    errors = world.run(2, call_with_numpy, [tensors[0], tensors[0] | {"y": [1, 2]}])
    assert_all_raise(errors, TypeError, "rank 1 failed", "and y is a list")


MASKED_CALLS = [
    ("argmax", {}),
    ("var", {"correction": 2}),
    ("mean", {"weights": 2}),
    ("sum", {"out": True}),
]


@pytest.mark.parametrize(
    ("call", "way"),
    covering(MASKED_CALLS, [*itertools.product([None, 0, 1], [1 << 20, 7])]),
    ids=str,
)
def test_masked_arrays_give_masked_results(world, call, way):
    (op, options), (axis, joined_elements) = call, way
    # Rank 0 has two masks, rank 1 only `where`, and rank 2 neither.
    lengths, whole = [9, 4, 1], np.ma.array(tame(5, 14), mask=False)
    whole[:, 3] = whole[1, :9] = whole[2, 2:9] = np.ma.masked
    where = np.ones(whole.shape, bool)
    where[1:3, 9:13] = where[0, :2] = False
    pieces, wheres = split(whole, lengths, 1), split(where, lengths, 1)
    if "out" in options:
        options = {"out": np.ma.zeros(np.shape(whole.sum(axis)))}
    common = options | {"op": op, "axis": axis, "shard_axis": 1, "joined_elements": joined_elements}
    keywords = [
        common | {"x": pieces[0], "where": wheres[0]},
        common | {"x": np.ma.array(pieces[1].data), "where": wheres[1]},
        common | {"x": np.ma.array(pieces[2].data)},
    ]
    results = world.run(3, call_with_numpy, keywords)
    expected = dynreduce.reduce(whole, op, axis, where=where, **options)
    for result in results:
        assert type(result) is type(expected), result
        np.testing.assert_array_equal(np.ma.getmaskarray(result), np.ma.getmaskarray(expected))
        assert_close(np.ma.filled(result, 0), np.ma.filled(expected, 0))


def test_all_ranks_or_none_have_masked_arrays(world):
    keywords = [{"x": kind([1.0]), "op": "sum"} for kind in (np.array, np.ma.array)]
    errors = world.run(2, call_with_numpy, keywords)
    assert_all_raise(errors, ValueError, ": numpy.ma is not used on rank 0, but used on rank 1")


def test_ranks_must_agree_on_their_operands(world):
    errors = world.attempt(2, [tame(2, 3)] * 2, "sum", changes={1: {"where": np.ones(3, bool)}})
    assert_all_raise(errors, ValueError, "the other arrays is none on rank 0, but where of bool")


def test_without_the_mode_these_splits_do_change_the_bits(world):
    whole = wild(14, 433)
    sums = [world.reduce(n, split(whole, SPLITS[n], 1), "sum", 1, shard_axis=1) for n in (1, 5)]
    assert bits_of(sums[0]) != bits_of(sums[1])


def test_indices_are_global_for_any_axes_and_any_shard_axis(world):
    random = np.random.default_rng(4)
    whole = counting(4, 5, 6) % 7
    orders = [axes for count in range(4) for axes in itertools.permutations(range(3), count)]
    for axes, shard_axis in itertools.product([None, *orders], range(-3, 0)):
        ranks = int(random.choice([2, 3, 5]))
        lengths = random_lengths(random, whole.shape[shard_axis], ranks)
        options = {"ties": random.choice(["first", "last"]), "keepdims": random.random() < 0.5}
        check_whole(world, ranks, whole, lengths, "argmax", axes, shard_axis, **options)


OTHER_TYPES = [
    ml_dtypes.float8_e4m3fn,
    np.uint64,
    np.bool_,
    ml_dtypes.bfloat16,
    np.float64,
    np.int8,
]


# The tests of lists have bfloat16 and float64 too.
@pytest.mark.parametrize("dtype", OTHER_TYPES if FULL_RUN else OTHER_TYPES[:3])
def test_several_operations_of_other_types(world, dtype):
    whole = (counting(3, 433) + 50).astype(dtype)
    ops = ("sum", "max", "mean")
    check_whole(world, 5, whole, SPLITS[5], ops, 1, 1, indices=True, reproducible=True)


def test_nan_in_some_shards(world):
    whole = tame(14, 433)
    whole[1, 50] = whole[2, :310] = whole[3] = np.nan
    check_whole(world, 5, whole, SPLITS[5], "argmin", 1, 1)
    check_whole(world, 5, whole, SPLITS[5], ("argmin", "var"), 1, 1, nan="omit", correction=1)


@pytest.mark.needs_compiler
def test_users_operations_take_new_parameters(world):
    for value in (1.0, 3.0):
        above = dynreduce.Operation("sum", expression="x * t > 1", parameters={"t": value})
        norm = dynreduce.Operation(definition=P_NORM, parameters={"p": value})
        check_whole(world, 5, tame(14, 433), SPLITS[5], (above, norm), 1, 1)


def test_nothing_at_all(world):
    check_whole(world, 3, np.zeros((14, 0), np.float32), [0, 0, 0], "mean", 1, 1)
    for op in ("sum", "argmax"):
        check_whole(world, 3, np.zeros((0, 433), np.float32), SPLITS[3], op, 1, 1)
        check_whole(world, 3, np.zeros((0, 433), np.float32), [0, 0, 0], op, 1, 0)


@pytest.mark.parametrize("group", [None, "odd"])
def test_the_default_group_and_one_with_other_ranks_and_a_back_end_for_each_device(world, group):
    lengths = SPLITS[len(world.members[group])]
    check_whole(world, group, tame(14, 433), lengths, "argmax", 1, 1)
    check_whole(world, group, tame(14, 433)[0], lengths, "sum")


@pytest.mark.parametrize("library", ["torch-cpu", "numpy"])
@pytest.mark.parametrize(("shard_axis", "lengths"), [(1, SPLITS[2]), (0, [9, 5])])
def test_out_chooses_the_types(world, library, shard_axis, lengths):
    whole = tame(14, 433)
    pieces = split(whole, lengths, shard_axis)
    out = (np.zeros(14, np.float64), np.zeros(14, np.int32))
    options = {"shard_axis": shard_axis, "indices": True, "library": library}
    result = world.reduce(2, pieces, "min", 1, out=out, **options)
    assert_close(result, (whole.min(1).astype(np.float64), whole.argmin(1).astype(np.int32)))


def test_ranks_may_spell_the_same_problem_differently(world):
    other = {"axis": (-1,), "shard_axis": -1, "library": "numpy", "out": np.zeros(14, np.float32)}
    check_whole(world, 2, tame(14, 433), SPLITS[2], "sum", 1, 1, changes={1: other})


def test_a_list_is_its_tensors_flattened_and_joined(world):
    shapes = [[(3, 40), (), (70,)], [], [(0, 4), (2, 2, 33)], [], [(50,)]]
    values = iter(np.split(wild(373), np.cumsum([math.prod(s) for r in shapes for s in r])))
    lists = [[next(values).reshape(shape) for shape in its_shapes] for its_shapes in shapes]
    for op in ("norm2", "argmax", "argmin"):
        result = world.reduce(5, lists, op, reproducible=True)
        assert bits_of(result) == bits_of(dynreduce.reduce(wild(373), op, reproducible=True))


def test_a_list_mixes_types(world):
    low, high = wild(433, dtype=ml_dtypes.bfloat16), wild(433)
    joined = np.concatenate([low.astype(np.float32), high])
    expected = bits_of(dynreduce.norm2(joined, reproducible=True))
    for lists in ([[low], [high]], [[low, high], []], [[low[:140], high], [low[140:]]]):
        assert bits_of(world.reduce(2, lists, "norm2", reproducible=True)) == expected
    assert world.reduce(2, [[], [low]], "norm2", reproducible=True).dtype == low.dtype


def test_a_list_mixes_float64_with_others_if_the_results_have_that_type(world):
    narrow, wide = tame(2, 70), tame(2, 70).astype(np.float64) * (1 + 2**-40)
    joined = np.concatenate([narrow, wide])
    ops = ("norm2", "max", "argmax", "var")
    result = world.reduce(2, [[narrow], [wide]], ops, dtype="float64")
    expected = (np.linalg.norm(joined), joined.max(), joined.argmax(), joined.var())
    assert_close(result, tuple(np.array(each, np.float64) for each in expected))


@pytest.mark.parametrize(("axis", "shard_axis"), [((0, 1), 1), (1, 1), (1, 0)])
def test_with_an_axis_a_list_is_joined_along_the_shard_axis(world, axis, shard_axis):
    whole = counting(14, 433)
    a, b, c = split(whole, [130, 170, 133] if shard_axis else [5, 5, 4], shard_axis)
    result = world.reduce(3, [[], [a, b], [c]], "argmax", axis, shard_axis=shard_axis)
    assert_close(result, dynreduce.argmax(whole, axis))


def test_without_indices_a_lists_reduced_axes_may_all_differ(world):
    images = [counting(2, 3, 40), counting(1, 3, 70), counting(4, 3, 50)]
    result = world.reduce(2, [images[:2], images[2:]], "sum", (0, 2))
    assert_close(result, sum(image.sum((0, 2)) for image in images))


def reduce_and_count_views(group, **keywords):
    from dynreduce._sharded import routes, states

    with (
        mock.patch.object(states, "_reducing_plan", wraps=states._reducing_plan) as reduced,
        mock.patch.object(routes._VIEWS, "reduce", wraps=routes._VIEWS.reduce) as kept,
        torch.autocast("cpu", torch.float16),
    ):
        return reduce(group=group, **keywords), reduced.call_count + kept.call_count


@pytest.mark.parametrize("library", ["torch-cpu", "numpy"])
@pytest.mark.parametrize(
    ("op", "axis", "views"),
    [
        ("argmax", (0, 1), 1),
        ("sum", (1, 0), 1),
        # The large tensor stands between two batches of small ones.
        ("argmax", (1, 0), 3),
        ("argmax", 0, 3),
        ("argmax", 1, 3),
    ],
)
def test_small_tensors_of_a_list_share_their_launches(world, library, op, axis, views):
    whole = counting(2 * 140, 433) % 7
    whole[200, 5] = whole[201, 4] = whole[270, 9] = 8
    tensors = split(whole, 2 * [*[2, 0, 1] * 20, 20, *[1] * 60])
    keywords = [{"x": x, "op": op, "axis": axis} for x in (tensors[:121], tensors[121:])]
    for result, count in world.run(
        2, reduce_and_count_views, [each | {"library": library} for each in keywords]
    ):
        assert_close(result, dynreduce.reduce(whole, op, axis))
        assert count == views


def test_empty_lists_everywhere_give_the_result_over_nothing(world):
    assert_close(world.reduce(2, [[], []], "norm2"), np.zeros((), np.float32))


def sum_of_many(group, count, length, axis):
    tensors = [torch.full((1, length), 0.1)] * count
    return dynreduce.distributed.reduce(tensors, "sum", axis, group=group).numpy()


@pytest.mark.parametrize(("count", "length", "axis"), [(5000, 1, None), (20, 2**20, 0)])
def test_long_lists_keep_their_accuracy_and_are_merged_in_batches(world, count, length, axis):
    (result,) = world.run(1, sum_of_many, [{"count": count, "length": length, "axis": axis}])
    np.testing.assert_allclose(result, count / 10, rtol=1e-5)


def reduce_views(group):
    x = torch.nn.Parameter(torch.arange(400.0))
    with torch.inference_mode():
        out = torch.empty(())
    with torch.no_grad():
        views = [x[::2], torch._neg_view(x[:100]), x[7].expand(1000)]
        return dynreduce.distributed.reduce(views, "sum", group=group, out=out).item()


def test_views_and_parameters_are_read_in_place(world):
    assert world.run(2, reduce_views, [{}, {}]) == [2 * (39800 - 4950 + 7000)] * 2


def reduce_into_the_gaps(group):
    both = np.arange(400, dtype=np.float32)
    dynreduce.distributed.reduce(both[::-2], "sum", group=group, out=both[200, ...])
    return both[200]


def test_out_may_interleave_with_x(world):
    assert world.run(2, reduce_into_the_gaps, [{}, {}]) == [2 * 40000] * 2


def test_importing_needs_no_torch():
    code = "import sys, dynreduce.distributed; sys.exit('torch' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


def reduce_unusual_pieces(group, **_):
    class Column:
        def __array__(self, dtype=None, copy=None):
            return np.array([4.0, 8.0])

    def total(x, **options):
        return dynreduce.distributed.reduce(x, "sum", group=group, **options)

    leaf = torch.ones(10, 4, requires_grad=True)
    zeros = torch.autograd.grad(leaf.sgn().sum(), leaf)[0][1]
    records = np.zeros(2, [("tag", "u1"), ("x", ">f8"), ("total", ">f8")])
    records["x"] = 1, 2
    total(records["x"][None], axis=0, out=records["total"])
    return total([records["x"], Column(), 16.0]), records["total"].tolist(), total(zeros).item()


def test_pieces_may_be_what_a_local_call_takes(world):
    for whole, columns, zero in world.attempt(2, [None] * 2, None, function=reduce_unusual_pieces):
        assert (type(whole), whole, columns, zero) == (np.float64, 62, [2, 4], 0)
