"""Runs PyTorch code with and without dynreduce.torch, and compares the two."""

from unittest import mock

import pytest
from compilers import HAS_COMPILER

torch = pytest.importorskip("torch", minversion="2.10", reason="PyTorch is not installed")

from torch.utils._pytree import tree_leaves, tree_map  # noqa: E402

import dynreduce.torch  # noqa: E402
from dynreduce.torch._first_call import FirstCall  # noqa: E402


def tensors_in(tree):
    return [leaf for leaf in tree_leaves(tree) if isinstance(leaf, torch.Tensor)]


def copied(tree, dtype=None):
    """With the same strides, and in `dtype` where a tensor holds floats."""

    def copy(leaf):
        if not isinstance(leaf, torch.Tensor):
            return leaf
        flat = torch.empty(0, dtype=leaf.dtype, device=leaf.device).set_(leaf.untyped_storage())
        flat = flat.to(dtype if dtype and leaf.is_floating_point() else leaf.dtype, copy=True)
        view = flat.as_strided(leaf.shape, leaf.stride(), leaf.storage_offset())
        return view.detach().requires_grad_(leaf.requires_grad)

    return tree_map(copy, tree)


def recipe_after_spoiling(self, reproducible, args, kwargs, results, recipe_of=FirstCall._recipe):
    """A first call has run PyTorch's kernel, and our results often get the same memory. Its right
    values there would hide any element that we never write."""
    recipe = recipe_of(self, reproducible, args, kwargs, results)
    for tensor in tensors_in(results):
        tensor.fill_(torch.nan) if tensor.is_floating_point() else tensor.bitwise_not_()
    return recipe


@mock.patch.object(FirstCall, "_recipe", recipe_after_spoiling)
def with_ours(function, *args, reproducible=False):
    """The function's result, and the report of that call alone."""
    dynreduce.torch.report(reset=True)
    with dynreduce.torch.enabled(reproducible):
        result, report = function(*args), dynreduce.torch.report()
    # Only a stored kernel can serve a call then.
    if not HAS_COMPILER and "no kernel could be compiled" in reasons(report):
        pytest.skip("there is no C++ compiler")
    return result, report


def served(report):
    return {name for name, counts in report.items() if counts["served"]}


def reasons(report):
    return {reason for counts in report.values() for reason in counts["declined"]}


def assert_like_pytorchs(ours, theirs, in_float64, from_saved=False):
    """The same types and strides, and values within PyTorch's default tolerances of its own.

    Where its own roundings exceed those, ours may be at most twice as far from `in_float64()`.
    Gradients of 16 bits come `from_saved` results of 16 bits, so those roundings count for both.
    """
    ours, theirs = tree_leaves(ours), tree_leaves(theirs)
    for number, (our, their) in enumerate(zip(ours, theirs, strict=True)):
        if not isinstance(their, torch.Tensor):
            assert our == their
            continue
        assert (our.dtype, our.shape, our.stride()) == (their.dtype, their.shape, their.stride())
        try:
            torch.testing.assert_close(our, their, equal_nan=True)
        except AssertionError:
            if not our.is_floating_point():
                raise
            exact = tree_leaves(in_float64())
            allowed = 2 * largest_error(their, exact[number])
            if from_saved and our.itemsize == 2:
                largest = max(each.abs().max() for each in tensors_in(exact))
                allowed += torch.finfo(our.dtype).eps / 2 * largest
            if not largest_error(our, exact[number]) <= allowed:
                raise


def largest_error(values, exact):
    values = values.detach().double()
    errors = (values - exact).abs().nan_to_num(torch.inf, torch.inf)
    return errors.masked_fill((values == exact) | (values.isnan() & exact.isnan()), 0).max()


def with_gradients(function):
    """A function that also gives its arguments, which it may have updated, and their gradients."""

    def run(args):
        results = function(*args)
        leaves = [each for each in tensors_in(args) if each.requires_grad]
        roots = [each for each in tensors_in(results) if each.requires_grad]
        if not roots:
            return (results, args), ()
        # These are the same numbers in every type.
        seeds = [(torch.arange(r.numel()) * 37 % 17 / 8 - 1).to(r).view(r.shape) for r in roots]
        return (results, args), torch.autograd.grad(roots, leaves, seeds, allow_unused=True)

    return run


def compare(function, *args, reproducible=False):
    """Checks results, gradients and updated arguments, and gives the report."""
    run = with_gradients(function)
    theirs = run(copied(args))
    ours, report = with_ours(run, copied(args), reproducible=reproducible)
    assert_like_pytorchs(ours[0], theirs[0], lambda: run(copied(args, torch.float64))[0])
    assert_like_pytorchs(ours[1], theirs[1], lambda: run(copied(args, torch.float64))[1], True)
    return report
