"""Gradients under torch.func and torch.compile, and torch.vmap."""

import pytest
from gradient_reference import gradients, leaf, torch

import dynreduce

functional = torch.nn.functional
forward_ad = torch.autograd.forward_ad

pytestmark = pytest.mark.filterwarnings("ignore:.*torch.jit")


def ours(x, weight, target):
    hidden = dynreduce.layer_norm(x, weight=weight, bias=weight)
    hidden = dynreduce.softmax(hidden) + hidden
    loss = dynreduce.cross_entropy(hidden, target) + dynreduce.dot(hidden, weight, -1)
    return loss + dynreduce.norm2(x, -1)


def theirs(x, weight, target):
    hidden = functional.layer_norm(x, weight.shape, weight, weight)
    hidden = hidden.softmax(-1) + hidden
    loss = functional.cross_entropy(hidden, target, reduction="none") + hidden @ weight
    return loss + x.norm(dim=-1)


def inputs_on(device, rows=3, columns=4):
    target = torch.arange(rows, device=device)
    return leaf(device, rows, columns), leaf(device, columns, seed=1), target


def per_sample(function):
    return torch.vmap(torch.func.grad(function, (0, 1)), (0, None, 0))


def with_vjp(function):
    def pulled_back(x, weight, target):
        loss, pull_back = torch.func.vjp(lambda x, w: function(x, w, target), x, weight)
        with torch.no_grad():
            return pull_back(loss)

    return pulled_back


def with_dual_grad(function):
    def tangent(x, weight, target):
        loss = function(x, weight, target)
        with forward_ad.dual_level():
            grad = forward_ad.make_dual(torch.ones_like(loss), loss.detach())
            return forward_ad.unpack_dual(torch.autograd.grad(loss, x, grad)[0]).tangent

    return tangent


WAYS = {
    "grad": lambda f: torch.func.grad(lambda *inputs: f(*inputs).sum(), (0, 1)),
    "vjp": with_vjp,
    "jacrev": lambda f: torch.func.jacrev(f, (0, 1)),
    "vmap of grad": per_sample,
    "backward of vmap": lambda f: lambda *inputs: gradients(torch.vmap(f, (0, None, 0)), *inputs),
    "a tangent in the backward pass alone": with_dual_grad,
}


@pytest.mark.parametrize("way", WAYS)
def test_it_agrees_with_pytorch(device, way):
    inputs = inputs_on(device)
    torch.testing.assert_close(WAYS[way](ours)(*inputs), WAYS[way](theirs)(*inputs))


def test_a_hessian_by_reverse_mode(device):
    x, weight, target = inputs_on(device)
    hessian = torch.func.jacrev(torch.func.jacrev(lambda x: ours(x, weight, target).sum()))
    expected = torch.autograd.functional.hessian(lambda x: theirs(x, weight, target).sum(), x)
    torch.testing.assert_close(hessian(x), expected)


class Subclass(torch.Tensor):
    pass


def test_a_subclass_and_a_checkpoint(device):
    from torch.utils.checkpoint import checkpoint

    inputs = inputs_on(device)
    for function in (
        lambda x, *others: ours(x.as_subclass(Subclass), *others),
        lambda *inputs: checkpoint(ours, *inputs, use_reentrant=False),
    ):
        torch.testing.assert_close(gradients(function, *inputs), gradients(theirs, *inputs))


def compiled(function, device, **options):
    torch.compiler.reset()
    # Inductor needs many seconds to compile for a CPU.
    backend = "aot_eager" if device == "cpu" else "inductor"
    return torch.compile(function, fullgraph=True, backend=backend, **options)


def test_compile_takes_one_graph_for_all_shapes(device):
    function = compiled(ours, device, dynamic=True)
    for number, shape in enumerate([(3, 4), (2, 8)]):
        inputs = inputs_on(device, *shape)
        with torch._dynamo.config.patch(error_on_recompile=number > 0):
            torch.testing.assert_close(gradients(function, *inputs), gradients(theirs, *inputs))


@pytest.mark.needs_compiler
def test_vmap_is_a_loop_over_any_axis_of_any_array(device):
    def function(x, y):
        above = dynreduce.Operation("sum", expression="x > t", parameters={"t": 0.5})
        (top, index), count = dynreduce.reduce(x, ("max", above), indices=True)
        return top, index, count, dynreduce.dot(x, y, -1, keepdims=True)

    x, y = leaf(device, 3, 2, 4).detach(), leaf(device, 2, 4, seed=1).detach()
    for axes, inputs in [((1, 0), (x, y)), ((None, 0), (x[:, 0], y)), ((1, None), (x, y[0]))]:
        samples = [
            function(
                *[t if a is None else t.select(a, i) for t, a in zip(inputs, axes, strict=True)]
            )
            for i in range(2)
        ]
        expected = tuple(map(torch.stack, zip(*samples, strict=True)))
        torch.testing.assert_close(torch.vmap(function, axes)(*inputs), expected)
    assert torch.equal(torch.vmap(torch.vmap(lambda x: dynreduce.max(x, 0)))(y), y)


def test_vmap_refuses_out_and_an_axis_that_would_be_the_batch(device):
    with pytest.raises(ValueError, match=r"torch\.vmap takes no out"):
        torch.vmap(lambda x: dynreduce.sum(x, out=x.new_empty(())))(leaf(device, 3, 4).detach())
    with pytest.raises(ValueError, match="axis -2 is out of range"):
        torch.vmap(lambda x: dynreduce.sum(x, -2))(leaf(device, 3, 4))
