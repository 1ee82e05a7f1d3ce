"""Segments under PyTorch's autograd, compiler, transforms and graphs."""

import itertools

import pytest
from covering import FULL_RUN

import dynreduce

torch = pytest.importorskip("torch", reason="PyTorch is not installed")
assert_close = torch.testing.assert_close

OFFSETS = [1, 4, 4, 5, 11]
TAKE = [6, 0, 0, 3, 6, 2, 1, 1, 5, 0, 6, 2]


def numbers(*shape, device):
    """With ties, and no zeros."""
    count = torch.Size(shape).numel()
    return (torch.arange(count, device=device) * 5 % 7 - 2.5).view(shape).requires_grad_()


def in_pytorch(op, x, offsets, take, weights=None, where=None):
    x = x if take is None else x[take]
    where = torch.ones_like(x, dtype=torch.bool) if where is None else where
    weights = torch.where(where, 1.0 if weights is None else weights, 0)
    results = []
    for a, b in itertools.pairwise(offsets):
        part, share = x[a:b], weights[a:b]
        if a == b:
            results.append(x.new_zeros(x.shape[1:]))
        elif op in ("sum", "mean"):
            results.append((part * share).sum(0) / (share.sum(0) if op == "mean" else 1))
        else:
            part = part.abs() if op == "absmax" else part
            results.append(part.masked_fill(~where[a:b], -torch.inf).amax(0))
    return torch.stack(results)


def gradients(result, inputs, **options):
    seed = torch.arange(1.0, result.numel() + 1, device=result.device).view(result.shape)
    return torch.autograd.grad(result, inputs, seed, **options)


@pytest.mark.parametrize(
    ("op", "has_take", "has_operands"),
    [
        ("sum", False, False),
        ("sum", True, True),
        ("mean", True, False),
        ("mean", False, True),
        ("max", True, False),
        ("absmax", True, True),
    ],
)
def test_gradients_are_those_of_the_slices(op, has_take, has_operands, device):
    x = numbers(7 if has_take else 12, 3, device=device)
    take = torch.tensor(TAKE, device=device) if has_take else None
    inputs, operands = [x], {}
    if has_operands:
        operands["where"] = torch.arange(36, device=device).view(12, 3) % 5 != 0
    if has_operands and op != "absmax":
        inputs.append(numbers(12, 1, device=device))
        operands["weights"] = inputs[1] + 3
    offsets = torch.tensor(OFFSETS, device=device)
    ours = dynreduce.reduce(x, op, 0, offsets=offsets, take=take, empty=0, **operands)
    theirs = in_pytorch(op, x, OFFSETS, take, **operands)
    assert_close(ours, theirs)
    assert_close(gradients(ours, inputs, retain_graph=True), gradients(theirs, inputs))


def test_an_index_gets_the_whole_gradient_and_a_nan_outside_gets_none(device):
    x = torch.tensor([torch.nan, 7, 7, 2, 9], device=device, requires_grad=True)
    offsets = torch.tensor([1, 3, 3, 5], dtype=torch.int32, device=device)
    values, _ = dynreduce.max(x, offsets=offsets, indices=True)
    assert gradients(values, x)[0].tolist() == [0, 1, 0, 0, 3]


def test_take_alone_and_no_segments_at_all(device):
    x, take = numbers(7, 3, device=device), torch.tensor(TAKE, device=device)
    assert_close(gradients(dynreduce.sum(x, 0, take=take), x), gradients(x[take].sum(0), x))
    assert not gradients(dynreduce.sum(x, 0, offsets=take[:1]), x)[0].any()


def test_second_derivatives(device):
    x = numbers(7, 3, device=device)
    offsets, take = torch.tensor(OFFSETS, device=device), torch.tensor(TAKE, device=device)
    results = (dynreduce.sum(x, 0, offsets=offsets, take=take), in_pytorch("sum", x, OFFSETS, take))
    first = [gradients(each.square(), x, create_graph=True)[0] for each in results]
    assert_close(gradients(first[0], x), gradients(first[1], x))


def test_the_gradient_of_a_row_that_is_taken_often_repeats(device):
    generator = torch.Generator().manual_seed(0)
    take = torch.randint(7, (100_000,), generator=generator).to(device)
    seed = torch.randn(1000, 3, generator=generator).to(device)
    x, offsets = numbers(7, 3, device=device), torch.arange(0, 100_001, 100, device=device)
    result = dynreduce.sum(x, 0, offsets=offsets, take=take)
    first, second = (torch.autograd.grad(result, x, seed, retain_graph=True)[0] for _ in range(2))
    exact = x.new_zeros(7, 3).double().index_add(0, take, seed.double().repeat_interleave(100, 0))
    assert_close(first.double(), exact, rtol=0, atol=1e-3)
    assert torch.equal(first, second)


def test_the_manuals_forms_of_pytorchs_functions(device):
    functional, x = torch.nn.functional, numbers(7, 3, device=device).detach()
    lengths, take, starts = (torch.tensor(n, device=device) for n in ([3, 0, 4], TAKE, [0, 5, 5]))
    ours = dynreduce.sum(x, 0, offsets=functional.pad(lengths.cumsum(0), (1, 0)))
    assert_close(ours, torch.segment_reduce(x, "sum", lengths=lengths))
    offsets = functional.pad(starts, (0, 1), value=len(take))
    ours = dynreduce.max(x, 0, take=take, offsets=offsets, empty=0)
    assert_close(ours, functional.embedding_bag(take, x, starts, mode="max"))


def test_any_other_gradient_is_refused():
    x = numbers(12, device="cpu")
    with pytest.raises(ValueError, match=r"x requires a gradient.* for var with offsets or take"):
        dynreduce.reduce(x, ("sum", "var"), offsets=torch.tensor(OFFSETS))


def backend_for(device):
    """Inductor needs many seconds to compile for a CPU."""
    return "inductor" if device != "cpu" or FULL_RUN else "aot_eager"


def test_inductor_keeps_the_operators(device):
    """This graph has nothing else, so Inductor compiles no code of its own."""

    def reductions(x, offsets, take):
        largest, index = dynreduce.max(x, 0, offsets=offsets, indices=True, empty=0)
        sums = dynreduce.sum(x, 0, offsets=offsets, take=take, check=False)
        return index, dynreduce.sum([largest, sums, x.T], each=True)

    given = [torch.tensor(each, device=device) for each in (OFFSETS, TAKE)]
    x = numbers(3, 12, device=device).detach().T
    # Otherwise it would try out the CPU's vector instructions, with a compile for each set.
    with torch._inductor.config.patch({"cpp.vec_isa_ok": False}):
        assert_close(torch.compile(reductions, fullgraph=True)(x, *given), reductions(x, *given))


@pytest.mark.parametrize("op", ["mean", "max"])
def test_compiled_with_lengths_that_depend_on_the_data(op, device):
    def pooled(x, borders, chosen):
        offsets, take = borders.nonzero()[:, 0], chosen.nonzero()[:, 0]
        return dynreduce.reduce(x, op, 0, offsets=offsets, take=take, empty=0)

    x = numbers(12, 3, device=device)
    compiled = torch.compile(pooled, fullgraph=True, backend=backend_for(device))
    # Several segments, one, none, and none of no positions.
    for offsets, taken in (([1, 4, 5, 9], 10), ([0, 1], 1), ([3], 5), ([0], 0)):
        positions = torch.arange(12, device=device)
        masks = (torch.isin(positions, positions[offsets]), positions >= 12 - taken)
        with torch._dynamo.config.patch(capture_dynamic_output_shape_ops=True):
            ours, theirs = compiled(x, *masks), pooled(x, *masks)
        assert_close(ours, theirs)
        assert_close(gradients(ours, x), gradients(theirs, x))


@pytest.mark.parametrize("op", ["mean", "max"])
def test_a_batch_of_gradients(op, device):
    offsets, take = torch.tensor(OFFSETS, device=device), torch.tensor(TAKE, device=device)

    def pooled(x):
        return dynreduce.reduce(x, op, 0, offsets=offsets, take=take, empty=0)

    x, jacobian = numbers(7, 3, device=device), torch.autograd.functional.jacobian
    assert_close(jacobian(pooled, x, vectorize=True), jacobian(pooled, x))


def test_compiled_with_dynamic_lengths(device):
    def pooled(x, offsets, take):
        return dynreduce.sum(x, 0, offsets=offsets, take=take, empty=0) * 2

    compiled = torch.compile(pooled, fullgraph=True, dynamic=True, backend=backend_for(device))
    for rows, offsets, take in ((7, OFFSETS, TAKE), (9, [0, 2, 5, 5, 8, 9], TAKE[:10])):
        x, take = numbers(rows, 3, device=device), torch.tensor(take, device=device)
        with torch._dynamo.config.patch(error_on_recompile=rows == 9):
            ours = compiled(x, torch.tensor(offsets, device=device), take)
        theirs = in_pytorch("sum", x, offsets, take) * 2
        assert_close(ours, theirs)
        assert_close(gradients(ours, x), gradients(theirs, x))


def test_vmap_with_shared_and_with_own_offsets(device):
    x = numbers(2, 12, device=device).detach()
    offsets = torch.tensor([OFFSETS, [0, 0, 7, 12, 12]], device=device)

    def total(x, offsets):
        return dynreduce.sum(x, offsets=offsets)

    shared = torch.vmap(total, (0, None))(x, offsets[0])
    assert_close(shared, torch.stack([total(row, offsets[0]) for row in x]))
    assert_close(torch.vmap(total)(x, offsets), torch.stack(list(map(total, x, offsets))))
    assert torch.vmap(total)(x[:0], offsets[:0]).shape == (0, 4)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="PyTorch has no GPU")
def test_a_captured_call_reads_new_offsets_and_clamps_them():
    x, offsets = numbers(12, 3, device="cuda").detach(), torch.tensor(OFFSETS, device="cuda")
    dynreduce.sum(x, 0, offsets=offsets)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        result = dynreduce.sum(x, 0, offsets=offsets)
    offsets.copy_(torch.tensor([-5, 0, 7, 9, 99]))
    graph.replay()
    assert_close(result, in_pytorch("sum", x, [0, 0, 7, 9, 12], None))
