"""A rank on a GPU with one on the CPU over Gloo, and a rank alone over NCCL or RCCL."""

import ml_dtypes
import numpy as np
import pytest

import dynreduce

pytest.importorskip("torch", reason="PyTorch is not installed")

import torch
from sharded_checks import (
    OPERATIONS,
    P_NORM,
    REPRODUCIBLE,
    assert_all_raise,
    check_whole,
    tame,
    wild,
)
from world import World, bits_of, reduce, traffic_of

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="PyTorch has no GPU")

GPU = {"library": "torch-gpu"}
# A group, the lengths of its shards, and which ranks are on the GPU.
SETTINGS = [
    ("gloo", [70, 133], {0: GPU}),
    ("gloo", [133, 70], {1: GPU}),
    ("gloo", [0, 203], {0: GPU, 1: GPU}),
    ("mixed", [70, 133], {0: GPU}),
    ("nccl", [203], {0: GPU}),
    ("mixed alone", [203], {0: GPU}),
]


@pytest.fixture(scope="module")
def world(tmp_path_factory):
    groups = {
        "gloo": ("gloo", [0, 1]),
        "mixed": ("cpu:gloo,cuda:nccl", [0, 1]),
        "nccl": ("nccl", [0]),
        "mixed alone": ("cpu:gloo,cuda:nccl", [0]),
    }
    world = World(2, groups, tmp_path_factory.mktemp("world"))
    yield world
    world.close()


def check_everywhere(world, whole, op, **options):
    for group, lengths, changes in SETTINGS:
        check_whole(world, group, whole, lengths, op, 1, 1, changes, **options)
        check_whole(world, group, whole[0], lengths, op, None, 0, changes, **options)


@pytest.mark.parametrize("op", OPERATIONS)
def test_every_operation_matches_the_whole(world, op):
    check_everywhere(world, tame(14, 203), op)


@pytest.mark.parametrize("op", REPRODUCIBLE)
def test_reproducible_bits_are_those_of_the_cpu(world, op):
    check_everywhere(world, wild(14, 203), op, reproducible=True)


@pytest.mark.parametrize("dtype", [ml_dtypes.bfloat16, np.float64, np.int8, np.uint16])
def test_several_operations_of_other_types(world, dtype):
    whole = (tame(14, 203) * 64).astype(np.int8).astype(dtype)
    check_everywhere(world, whole, ("sum", "absmax"), indices=True, reproducible=True)


def test_a_users_definition(world):
    norm = dynreduce.Operation(definition=P_NORM, parameters={"p": 3})
    check_everywhere(world, tame(14, 203), norm)


@pytest.mark.parametrize("dtype", [ml_dtypes.bfloat16, np.float32])
def test_nan_has_the_same_bits_on_both_devices(world, dtype):
    whole = tame(14, 203).astype(dtype)
    whole[:, 3], whole[:, 200] = np.inf, -np.inf
    check_everywhere(world, whole, "sum")


def test_a_kept_shard_axis(world):
    for group, lengths, changes in SETTINGS:
        check_whole(world, group, tame(14, 203), lengths, "argmax", 0, 1, changes)


def test_large_outputs(world):
    for group, lengths, changes in SETTINGS:
        check_whole(
            world, group, wild(203, 20_001), lengths, "sum", 0, 0, changes, reproducible=True
        )


def test_lists(world):
    low, high = wild(203, dtype=ml_dtypes.bfloat16), wild(203)
    joined = np.concatenate([low.astype(np.float32), high] * 100)
    expected = bits_of(dynreduce.norm2(joined, reproducible=True))
    for group, lengths, changes in SETTINGS:
        lists = [[low, high] * (length * 100 // 203) for length in lengths]
        lists[-1] += [low, high] * (100 - sum(map(len, lists)) // 2)
        result = world.reduce(group, lists, "norm2", reproducible=True, changes=changes)
        assert bits_of(result) == expected
    assert world.reduce("nccl", [[]], "norm2", **GPU) == 0


@pytest.mark.parametrize("dtype", [np.float32, np.uint16, ml_dtypes.float8_e4m3fn])
@pytest.mark.parametrize("axis", [0, 1, (0, 1)])
def test_a_list_with_an_axis(world, axis, dtype):
    whole = (tame(300, 203) * 64).astype(np.int8).astype(dtype)
    result = world.reduce("nccl", [np.split(whole, 150)], "argmax", axis, **GPU)
    assert result.tolist() == dynreduce.argmax(whole, axis).tolist()


def test_nccl_takes_a_piece_on_the_cpu(world):
    check_whole(world, "nccl", tame(14, 203), [203], "argmax", 1, 1)
    check_whole(world, "nccl", tame(14, 203)[0], [203], "sum")


@pytest.mark.parametrize(
    ("group", "devices"), [("nccl", ["cuda"] * 3), ("mixed alone", ["cpu", "cuda", "cuda"])]
)
def test_a_rank_alone_still_makes_every_collective(world, group, devices):
    (traffic,) = world.attempt(group, [tame(14, 203)], "sum", 0, function=traffic_of, **GPU)
    assert [name for name, _, _ in traffic] == ["all_gather", "all_to_all", "all_gather"]
    assert [device for _, _, device in traffic] == devices


def reduce_on_a_busy_stream(group, axis):
    x = torch.zeros(64, 4096, device="cuda")
    dynreduce.distributed.reduce(x, "sum", axis, group=group)
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        torch.cuda._sleep(50_000_000)
        x += 1
        return dynreduce.distributed.reduce(x, "sum", axis, group=group).sum().item()


@pytest.mark.parametrize("axis", [None, 0, 1])
def test_work_follows_the_current_stream(world, axis):
    assert world.run("nccl", reduce_on_a_busy_stream, [{"axis": axis}]) == [2**18]
    assert world.run("gloo", reduce_on_a_busy_stream, [{"axis": axis}] * 2) == [2**19] * 2


def reduce_too_much(**keywords):
    return reduce(**keywords | {"x": torch.ones((), device="cuda").expand(2, 2**40)})


def test_errors_cross_nccl_and_leave_it_usable(world):
    errors = world.attempt("nccl", [None], "sum")
    assert_all_raise(errors, TypeError, "rank 0 failed: x is a NoneType")
    errors = world.attempt("nccl", [None], "sum", 0, function=reduce_too_much)
    assert_all_raise(errors, torch.cuda.OutOfMemoryError, "rank 0 failed", "out of memory")
    check_whole(world, "nccl", tame(14, 203), [203], "argmax", 1, 1, {0: GPU})
