"""Calls that could lose a derivative, touch missing memory or overwrite their own arrays."""

import itertools

import pytest
from libraries import counting

import dynreduce

torch = pytest.importorskip("torch", reason="PyTorch is not installed")
forward_ad = torch.autograd.forward_ad

pytestmark = pytest.mark.filterwarnings("ignore:.*torch.jit")


@pytest.fixture
def x(device):
    return torch.from_numpy(counting(6, 40)).to(device)


def by_jvp(function, point):
    return torch.func.jvp(function, (point,), (torch.ones_like(point),))[1]


def by_dual(function, point):
    with forward_ad.dual_level():
        dual = forward_ad.make_dual(point, torch.ones_like(point))
        return forward_ad.unpack_dual(function(dual)).tangent


def by_jacfwd(function, point):
    return torch.func.jacfwd(function)(point).sum()


def by_grad(function, point):
    return torch.func.grad(function)(point).sum()


def by_vmap(function, point):
    return torch.vmap(function)(point).sum()


CUBES = dynreduce.Operation("sum", expression="x * x * x")
# PyTorch does not nest forward_ad with another forward mode.
NESTINGS = [
    *itertools.product([by_jvp, by_jacfwd, by_grad], [by_jvp, by_jacfwd, by_grad, by_vmap]),
    (by_dual, by_grad),
    (by_dual, by_vmap),
    (by_grad, by_dual),
]


@pytest.mark.parametrize(("outer", "inner"), NESTINGS)
def test_an_outer_derivative_is_refused_or_right(outer, inner):
    point = torch.arange(1.0, 4)

    def derivative(reduce):
        return outer(lambda s: inner(lambda t: (t * reduce(s)).sum() * s.sum(), point), point)

    with pytest.raises(ValueError, match=r"requires a gradient.*detach"):
        derivative(lambda s: dynreduce.reduce(s, CUBES))
    if outer is by_grad:
        assert derivative(dynreduce.sum) == derivative(torch.sum)
    else:
        with pytest.raises(ValueError, match="has none in forward mode"):
            derivative(dynreduce.sum)
    assert derivative(lambda s: dynreduce.sum(s.detach())) == derivative(lambda s: s.detach().sum())
    assert derivative(dynreduce.argmax) == derivative(torch.argmax)


@pytest.mark.needs_compiler
def test_a_recorded_graph_drops_no_derivative():
    class Total(torch.nn.Module):
        def forward(self, x):
            return dynreduce.sum(x)

    class Cubes(torch.nn.Module):
        def forward(self, x):
            return dynreduce.reduce(x, CUBES)

    point = torch.ones(3)
    graph = torch.export.export(Total(), (point,)).module()
    for transform in (by_jvp, by_dual):
        with pytest.raises(ValueError, match="requires a gradient"):
            transform(graph, point)
    assert by_grad(graph, point) == 3
    total = torch.export.export(Cubes(), (point,)).module()(point.requires_grad_())
    assert total == 3
    with pytest.raises(RuntimeError, match="no gradient for an operation that is given as text"):
        total.backward()


def test_a_recorded_call_with_out_drops_no_derivative():
    from torch.fx.experimental.proxy_tensor import make_fx

    graph = make_fx(lambda x, out: dynreduce.sum(x, out=out))(torch.ones(3), torch.zeros(()))
    point = torch.ones(3, requires_grad=True)
    assert torch.autograd.grad(graph(point, torch.zeros(())), point)[0].tolist() == [1, 1, 1]


def zeros_without_memory(like):
    leaf = like.clone().requires_grad_()
    zeros = torch.autograd.grad(leaf.sgn().sum(), leaf)[0]
    assert zeros._is_zerotensor()
    return zeros


def test_autograds_zeros_are_zeros_and_cannot_be_out(x):
    zeros = zeros_without_memory(x)
    for index in (..., 1, (slice(1, None), 2)):
        # The first call makes the second a repeat, and the third must not be spoilt by that.
        for tensor, expected in ((x, x[index].sum()), (zeros, 0), (x, x[index].sum())):
            assert dynreduce.sum(tensor[index]) == expected
            assert dynreduce.sum(tensor[index], out=x.new_ones(())) == expected
    dynreduce.sum(x, 0, out=x.new_empty(40))
    with pytest.raises(ValueError, match="out is one of autograd's zero tensors"):
        dynreduce.sum(x, 0, out=zeros[1])


class Subclass(torch.Tensor):
    pass


def compiled(function, backend="aot_eager", **options):
    torch.compiler.reset()
    return torch.compile(function, backend=backend, fullgraph=True, **options)


FORMS = {
    "plain": lambda tensor: tensor,
    "subclass": lambda tensor: tensor.as_subclass(Subclass),
    "negated": torch._neg_view,
}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("victim", ["x", "out"])
@pytest.mark.parametrize("missing_bytes", [1, 10**6])
def test_freed_or_shrunk_storage_is_refused(x, form, victim, missing_bytes):
    tensors = {"x": x.clone()[1:], "out": x.new_empty(11)[2::2]}
    tensors[victim] = FORMS[form](tensors[victim])
    calls = [tensors] if victim == "out" else [tensors, {"x": tensors["x"]}]
    for call in calls:
        dynreduce.sum(axis=1, **call)
    storage = tensors[victim].untyped_storage()
    storage.resize_(max(0, storage.nbytes() - missing_bytes))
    for call in calls:
        with pytest.raises(ValueError, match=f"{victim}, of shape .* reaches beyond its storage"):
            dynreduce.sum(axis=1, **call)


def test_an_empty_tensor_needs_no_storage(x):
    whole = x.clone()
    empty = whole[3:3]
    whole.untyped_storage().resize_(0)
    assert [dynreduce.sum(empty) for _ in range(2)] == [0, 0]


def extremes(x, low, high):
    return dynreduce.reduce(x, ("min", "max"), 1, out=(low, high))


def overlapping(x):
    spare = x.new_zeros(12)
    return [
        (spare[:6], spare[5:11]),
        (spare[:6],) * 2,
        (spare[:6], x.view(-1)[6:12]),
        (spare[:6], x.new_zeros(1).expand(6)),
    ]


@pytest.mark.parametrize("backend", ["eager", "aot_eager"])
@pytest.mark.parametrize("is_first_call", [True, False])
def test_compiled_calls_refuse_arguments_that_overlap(x, backend, is_first_call):
    before = x.clone()
    for low, high in overlapping(x):
        function = compiled(extremes, backend)
        if not is_first_call:
            function(x, x.new_zeros(6), x.new_zeros(6))
        with pytest.raises((ValueError, RuntimeError), match="out overlaps"):
            function(x, low, high)
        assert torch.equal(x, before)
        assert not low.any()


def test_recorded_graphs_refuse_arguments_that_overlap(x):
    from torch.fx.experimental.proxy_tensor import make_fx

    class Extremes(torch.nn.Module):
        def forward(self, x, low, high):
            return extremes(x, low, high)

    examples = (x, x.new_zeros(6), x.new_zeros(6))
    for graph in (make_fx(extremes)(*examples), torch.export.export(Extremes(), examples).module()):
        assert torch.equal(graph(*examples)[1], x.amax(1))
        with pytest.raises(ValueError, match="out overlaps"):
            graph(x, *overlapping(x)[0])


def test_compiled_calls_refuse_their_own_tensors_that_overlap(x):
    def into_own_input(x):
        doubled = 2 * x
        return dynreduce.sum(doubled, 1, out=doubled[:, 0])

    with pytest.raises(RuntimeError, match="out overlaps x"):
        compiled(into_own_input)(x)


def test_compiled_calls_refuse_freed_storage(x):
    function, low, high = compiled(extremes), x.new_zeros(6), x.new_zeros(6)
    function(x, low, high)
    high.untyped_storage().resize_(0)
    with pytest.raises(ValueError, match="reaches beyond its storage"):
        function(x, low, high)


def test_compiled_calls_take_tensors_that_interleave_or_are_merely_equal(x):
    def tabulate(x, table):
        extremes(x, table[:, 0], table[:, 1])
        copy = x.clone()
        extremes(x, copy[:, 0], copy[:, 0].clone())
        return copy

    # Inductor is the one that removes copies, but needs many seconds to compile for a CPU.
    function = compiled(tabulate, "inductor" if x.is_cuda else "aot_eager", dynamic=True)
    for number, rows in enumerate((x, x[:5].clone())):
        table = x.new_zeros(len(rows), 2)
        with torch._dynamo.config.patch(error_on_recompile=number > 0):
            assert torch.equal(function(rows, table)[:, 0], rows.amin(1))
        assert torch.equal(table, torch.stack(rows.aminmax(dim=1), 1))


@pytest.mark.parametrize("form", ["subclass", "negated"])
def test_eager_calls_through_the_operator_refuse_overlap_too(x, form):
    for low, high in overlapping(x):
        with pytest.raises(ValueError, match="out overlaps"):
            extremes(FORMS[form](x), low, high)
