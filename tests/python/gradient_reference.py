"""What the tests of gradients share."""

import pytest
from transform_reference import normal

torch = pytest.importorskip("torch", reason="PyTorch is not installed")


def leaf(device, *shape, seed=0, dtype=torch.float64):
    return torch.from_numpy(normal(*shape, seed=seed)).to(device, dtype).requires_grad_()


def leaf_of(device, values, dtype=torch.float64):
    return torch.tensor(values, dtype=dtype, device=device, requires_grad=True)


def arrays_of(result):
    return [each for each in torch.utils._pytree.tree_leaves(result) if each.requires_grad]


def gradients(function, *inputs, **options):
    """Those of a sum of all results, with weights that are exact in any type."""
    results = arrays_of(function(*inputs))
    grads = [
        ((torch.arange(each.numel(), device=each.device) * 5 + i) % 7 - 2.5).view(each.shape)
        for i, each in enumerate(results)
    ]
    grads = [grad.to(each.dtype) for grad, each in zip(grads, results, strict=True)]
    return torch.autograd.grad(results, [x for x in inputs if x.requires_grad], grads, **options)


def assert_same_gradients(ours, theirs, *inputs):
    """Ours, in both kinds of backward pass, are those of a reference that works in float64."""
    wide = [x.detach().double().requires_grad_() if x.requires_grad else x for x in inputs]
    types = [x.dtype for x in inputs if x.requires_grad]
    expected = [each.to(types[i]) for i, each in enumerate(gradients(theirs, *wide))]
    for create_graph in (False, True):
        results = gradients(ours, *inputs, create_graph=create_graph)
        torch.testing.assert_close(list(results), expected)


def check(function, *inputs):
    """The first and second derivatives agree with differences."""

    def flat(*inputs):
        return torch.cat([each.flatten() for each in arrays_of(function(*inputs))])

    torch.manual_seed(0)
    assert torch.autograd.gradcheck(flat, inputs, check_batched_grad=True)
    assert torch.autograd.gradgradcheck(flat, inputs, fast_mode=True)
    # gradgradcheck takes the first derivative of a pass that builds a graph on trust.
    torch.testing.assert_close(
        gradients(function, *inputs, create_graph=True), gradients(function, *inputs)
    )
