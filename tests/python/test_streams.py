"""Side streams and graphs on a GPU. The long shape takes two launches and a workspace."""

import numpy as np
import pytest
from libraries import library_named

import dynreduce

shapes = pytest.mark.parametrize("shape", [(64, 1024), (1, 1 << 23)])


@pytest.fixture
def torch():
    return library_named("torch-gpu").torch


@pytest.fixture
def cupy():
    return library_named("cupy").cupy


@shapes
def test_torch_side_stream(torch, shape):
    x = torch.zeros(shape, device="cuda")
    dynreduce.sum(x, 1)
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        torch.cuda._sleep(100_000_000)
        x.fill_(1)
        assert dynreduce.sum(x, 1).tolist() == [shape[1]] * shape[0]


@shapes
def test_torch_graph_with_a_kernel_first_met_in_the_capture(torch, shape):
    x = torch.zeros(shape, dtype=torch.int16, device="cuda")
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        total, top = dynreduce.reduce(x, ("norm1", "max"), 1)
    # The graph must outlive the plan.
    for length in range(1000, 3000):
        dynreduce.sum(torch.empty(length, device="cuda"))
    for value in (1, 2):
        x.fill_(value)
        graph.replay()
        assert total.tolist() == [value * shape[1]] * shape[0]
        assert top.tolist() == [value] * shape[0]


def test_torch_allocates_the_result_and_the_workspace(torch):
    x = torch.ones(1 << 23, device="cuda")
    dynreduce.sum(x)
    before = torch.cuda.memory_stats()
    result = dynreduce.sum(x)
    after = torch.cuda.memory_stats()
    assert after["allocation.all.allocated"] - before["allocation.all.allocated"] == 2
    assert after["allocation.all.freed"] - before["allocation.all.freed"] == 1
    assert result == 1 << 23


def test_torch_with_several_gpus(torch, monkeypatch):
    devices = range(torch.cuda.device_count())
    monkeypatch.setattr(torch.cuda, "device_count", lambda: max(2, len(devices)))
    for device in devices:
        result = dynreduce.sum(torch.ones(12345, device=device))
        assert (result.device.index, result.item()) == (device, 12345)
    assert torch.cuda.current_device() == 0


def test_torch_compile_with_its_own_graphs(torch):
    torch.compiler.reset()
    compiled = torch.compile(lambda x: dynreduce.sum(x), fullgraph=True, mode="reduce-overhead")
    for value in range(4):
        assert compiled(torch.full((1 << 22,), float(value), device="cuda")) == value << 22


def test_torch_out_on_another_device_is_refused(torch):
    with pytest.raises(ValueError, match=r"out is on cpu:0; x is on (cuda|hip):0"):
        dynreduce.sum(torch.ones(4, device="cuda"), out=torch.empty(()))


def test_torch_pinned_memory_is_reduced_on_the_cpu(torch):
    result = dynreduce.sum(torch.ones(1 << 22).pin_memory())
    assert (result.device.type, result.item()) == ("cpu", 1 << 22)


def test_an_unknown_librarys_gpu_array_is_refused(torch):
    class Unknown:
        __dlpack__ = torch.ones(4, device="cuda").__dlpack__

    with pytest.raises(TypeError, match="stream and allocator are unknown"):
        dynreduce.sum(Unknown())


@shapes
def test_cupy_side_stream(cupy, shape):
    x, ballast = cupy.zeros(shape, np.float32), cupy.empty(1 << 28, np.float32)
    dynreduce.sum(x, 1)
    x.fill(2)
    cupy.cuda.Device().synchronize()
    with cupy.cuda.Stream(non_blocking=True):
        for _ in range(100):
            ballast.fill(1)
        x.fill(1)
        assert dynreduce.sum(x, 1).tolist() == [shape[1]] * shape[0]


@shapes
def test_cupy_graph_writes_to_no_later_allocation(cupy, shape):
    with cupy.cuda.Stream(non_blocking=True) as stream:
        x = cupy.zeros(shape, np.float32)
        stream.begin_capture()
        total = dynreduce.sum(x, 1)
        graph = stream.end_capture()
        later = [cupy.zeros(128, np.float32) for _ in range(64)]
        for value in (1, 2):
            x.fill(value)
            graph.launch(stream)
            assert total.tolist() == [value * shape[1]] * shape[0]
        assert not any(array.get().any() for array in later)


def test_cupy_managed_memory(cupy):
    with cupy.cuda.using_allocator(cupy.cuda.malloc_managed):
        assert dynreduce.sum(cupy.ones(1000, np.float32)).item() == 1000
