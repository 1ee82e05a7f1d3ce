"""Lists of PyTorch's tensors: odd tensors, the compiler, graphs and dynreduce.torch."""

import math

import numpy as np
import pytest
from enabling import assert_like_pytorchs, reasons, served, torch, with_ours

import dynreduce


def floats_on(device):
    shapes = [(3, 4), (1,), (), (700,), (2, 3, 2, 2)] * 3
    tensors = [torch.arange(math.prod(s), device=device).view(s) % 13 - 6.0 for s in shapes]
    return [*tensors[:-1], tensors[-1].contiguous(memory_format=torch.channels_last)]


def test_a_repeated_call_notices_tensors_that_are_not_plain(device):
    ones = torch.ones(4, device=device)
    assert dynreduce.sum([ones, ones]) == 8
    assert dynreduce.sum([ones, torch._neg_view(ones)]) == 0
    assert dynreduce.sum([ones, torch._efficientzerotensor(4, device=device)]) == 4
    freed = ones.clone()
    freed.untyped_storage().resize_(0)
    with pytest.raises(ValueError, match=r"x\[1\], of shape \(4,\), reaches beyond its storage"):
        dynreduce.sum([ones, freed])
    with pytest.raises(TypeError, match=r"x\[1\] is a numpy\.ndarray"):
        dynreduce.sum([ones, np.ones(4, "f4")])
    with pytest.raises(TypeError, match=r"x\[1\] is a torch\.Tensor"):
        dynreduce.sum([np.ones(4, "f4"), ones])
    with pytest.raises(ValueError, match="must be on one device"):
        dynreduce.sum([ones, ones.to("meta" if device == "cpu" else "cpu")])


def test_a_repeated_call_notices_tensors_that_changed_in_place(device):
    tensors = [torch.ones(2, 3, device=device) for _ in range(3)]
    changes = [
        lambda: None,
        lambda: setattr(tensors[0], "data", torch.full((2, 3), 2.0, device=device)),
        lambda: tensors[1].resize_(4),
        lambda: tensors[2].set_(torch.arange(9.0, device=device)[3:]),
        tensors.reverse,
        tensors.pop,
    ]
    for change in changes:
        change()
        assert dynreduce.sum(tensors) == sum(map(torch.sum, tensors))
    tensors[1].requires_grad_()
    with pytest.raises(ValueError, match=r"x\[1\] requires a gradient"):
        dynreduce.sum(tensors)


def test_a_gradient_is_refused(device):
    tensors = [torch.ones(4, device=device), torch.nn.Parameter(torch.ones(4, device=device))]
    with torch.no_grad():
        assert dynreduce.sum(tensors) == 8
    with pytest.raises(ValueError, match=r"x\[1\] requires a gradient.* for a list"):
        dynreduce.sum(tensors)
    with pytest.raises(ValueError, match=r"x\[1\] requires a gradient.* for a list"):
        dynreduce.sum([tensors[0], tensors[1][1:]])
    with pytest.raises(ValueError, match=r"x\[0\] requires a gradient.* for a list"):
        torch.func.jvp(lambda x: dynreduce.sum([x]), (tensors[0],), (tensors[0],))


def test_compiled_and_batched(device):
    def sums(tensors):
        return dynreduce.sum(tensors) + dynreduce.sum(tensors, each=True)

    tensors = floats_on(device)[:4]
    expected = sum(map(torch.sum, tensors)) + torch.stack(list(map(torch.sum, tensors)))
    assert torch.equal(torch.compile(sums, fullgraph=True, backend="aot_eager")(tensors), expected)
    batches = [torch.stack([each, -each]) for each in tensors]
    assert torch.equal(torch.vmap(sums)(batches), torch.stack([expected, -expected]))
    assert torch.vmap(dynreduce.sum)([each[:0] for each in batches], each=True).shape == (0, 4)


def test_a_nested_tensor_is_told_the_way_to_segments():
    nested = torch.nested.nested_tensor([torch.ones(2), torch.ones(3)], layout=torch.jagged)
    for x in (nested, [nested]):
        with pytest.raises(TypeError, match=r"is a nested tensor; pass its values\(\)"):
            dynreduce.sum(x)
    assert dynreduce.sum(nested.values(), offsets=nested.offsets()).tolist() == [2, 3]
    assert dynreduce.sum(nested.unbind(), each=True).tolist() == [2, 3]


@pytest.mark.skipif(not torch.cuda.is_available(), reason="PyTorch has no GPU")
def test_a_captured_list_keeps_its_own_tensors():
    tensors, others = floats_on("cuda") * 100, floats_on("cuda") * 100
    before = dynreduce.sum(tensors)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        result = dynreduce.sum(tensors)
    dynreduce.sum(others)
    torch._foreach_mul_(tensors[:15], 2)
    graph.replay()
    assert result == 2 * before != 0


@pytest.mark.parametrize("order", [2, torch.inf, 3])
def test_clipping_under_enable(order, device):
    def clip():
        parameters = [torch.nn.Parameter(each) for each in floats_on(device)]
        for parameter in parameters:
            parameter.grad = parameter.detach() * 2
        norm = torch.nn.utils.clip_grad_norm_(parameters, 1.0, order)
        return norm, [parameter.grad for parameter in parameters]

    ours, report = with_ours(clip)
    assert_like_pytorchs(ours, clip(), clip)
    assert ("aten::_foreach_norm.Scalar" in served(report)) == (order != 3)


def test_foreach_results_share_no_memory(device):
    tensors = [torch.full((4,), float(value), device=device) for value in range(4)]
    norms, report = with_ours(torch._foreach_norm, tensors)
    assert served(report) == {"aten::_foreach_norm.Scalar"}
    # torch.save writes a tensor's whole storage.
    assert [norm.untyped_storage().nbytes() for norm in norms] == [4] * 4
    norms[0].resize_(16).fill_(-1)
    assert [norm.item() for norm in norms[1:]] == [2, 4, 6]


def test_clipping_needs_no_copy_of_its_norms(device, monkeypatch):
    tensors = [torch.full((4,), value, device=device) for value in (1.5, 2.0)]
    monkeypatch.delattr(torch, "_foreach_copy_")
    norm, report = with_ours(torch.nn.utils.get_total_norm, tensors)
    assert "aten::_foreach_norm.Scalar" in served(report)
    assert norm.item() == 5


def test_foreach_operators_keep_pytorchs_types_and_errors(device):
    tensors = floats_on(device)[:4]
    mixed = [tensors[0].double(), *tensors]

    def calls():
        return torch._foreach_norm(mixed), torch._foreach_max(tensors)

    ours, report = with_ours(calls)
    assert_like_pytorchs(ours, calls(), calls)
    assert served(report) == {"aten::_foreach_norm.Scalar", "aten::_foreach_max"}
    assert not reasons(report)
    for bad, order in (([tensors[0], tensors[0][:0]], torch.inf), ([tensors[0].int()], 2)):
        with pytest.raises(RuntimeError) as theirs:
            torch._foreach_norm(bad, order)
        with pytest.raises(RuntimeError) as ours:
            with_ours(torch._foreach_norm, bad, order)
        assert str(ours.value) == str(theirs.value)
