"""The gradients of the normalisations and of cross-entropy."""

import pytest
from gradient_reference import assert_same_gradients, check, gradients, leaf, leaf_of, torch

import dynreduce

functional = torch.nn.functional
NAN, INF = float("nan"), float("inf")
SOFTMAXES = ("softmax", "log_softmax")


@pytest.mark.parametrize("statistics", [False, True])
def test_gradcheck(device, statistics):
    x, weight, bias = leaf(device, 3, 4), leaf(device, 4, seed=1), leaf(device, 4, seed=2)
    target = torch.tensor([2, -100, 0], device=device)
    options = {"statistics": statistics}
    check(lambda x: dynreduce.softmax(x, **options), x)
    check(lambda x: dynreduce.log_softmax(x, **options), x)
    check(lambda x: dynreduce.cross_entropy(x, target, **options), x)
    check(lambda x, w: dynreduce.rms_norm(x, weight=w, eps=0.5, **options), x, weight)
    check(lambda x, w, b: dynreduce.layer_norm(x, weight=w, bias=b, **options), x, weight, bias)


def test_a_statistic_alone_has_a_gradient(device):
    x, weight = leaf(device, 3, 4), leaf(device, 4).detach()
    target = torch.tensor([2, -100, 0], device=device)
    for function, name, reference in [
        (dynreduce.softmax, "logsumexp", lambda x: x.logsumexp(-1)),
        (
            lambda x, **options: dynreduce.cross_entropy(x, target, **options),
            "logsumexp",
            lambda x: x.logsumexp(-1),
        ),
        (
            lambda x, **options: dynreduce.layer_norm(x, weight=weight, bias=weight, **options),
            "var",
            lambda x: x.var(-1, correction=0),
        ),
    ]:
        assert_same_gradients(
            lambda x, function=function, name=name: function(x, statistics=True)[1][name],
            reference,
            x,
        )


def test_only_some_inputs_may_need_a_gradient(device):
    inputs = leaf(device, 3, 4), leaf(device, 4, seed=1), leaf(device, 4, seed=2)
    for wanted in range(3):
        assert_same_gradients(
            lambda x, w, b: dynreduce.layer_norm(x, weight=w, bias=b),
            lambda x, w, b: functional.layer_norm(x, (4,), w, b),
            *[each if i == wanted else each.detach() for i, each in enumerate(inputs)],
        )


def test_a_weight_of_integers(device):
    weight = torch.arange(4, device=device)
    assert_same_gradients(
        lambda x: dynreduce.rms_norm(x, weight=weight),
        lambda x: functional.rms_norm(x, (4,), eps=1e-6) * weight,
        leaf(device, 3, 4),
    )


def test_batch_norm_in_bfloat16_with_wider_parameters(device):
    x = leaf(device, 4, 5, 5, 8, dtype=torch.bfloat16).permute(0, 3, 1, 2).detach().requires_grad_()
    weight, bias = (leaf(device, 8, seed=seed, dtype=torch.float32) for seed in (1, 2))

    def ours(x, w, b):
        return dynreduce.layer_norm(x, (0, 2, 3), weight=w.view(8, 1, 1), bias=b.view(8, 1, 1))

    assert_same_gradients(
        ours, lambda x, w, b: functional.batch_norm(x, None, None, w, b, True), x, weight, bias
    )
    assert gradients(ours, x, weight, bias)[0].stride() == x.stride()


@pytest.mark.parametrize("create_graph", [False, True])
@pytest.mark.parametrize("name", SOFTMAXES)
def test_what_is_left_out_of_a_softmax_gives_and_gets_nothing(device, name, create_graph):
    x = leaf_of(device, [[1, INF, 3, NAN], [-INF, 2, NAN, 0.5], [INF, NAN, 1, 2], [NAN, 1, 2, 3]])
    where = torch.tensor([[1, 0, 1, 0], [0, 1, 0, 1], [0] * 4, [1, 1, 0, 0]], device=device).bool()
    grad = leaf(device, 4, 4).detach().where(where, NAN)
    y = getattr(dynreduce, name)(x, where=where)
    (dx,) = torch.autograd.grad(y, x, grad, create_graph=create_graph)
    y = getattr(torch, name)(x[where].view(3, 2), -1)
    (expected,) = torch.autograd.grad(y, x, grad[where].view(3, 2))
    assert not dx[~where].any()
    torch.testing.assert_close(dx, expected, equal_nan=True)


def test_a_softmax_of_a_narrow_type_does_not_spoil_the_gradient(device):
    assert_same_gradients(
        lambda x: dynreduce.softmax(x, dtype=torch.bfloat16),
        lambda x: x.softmax(-1),
        leaf(device, 3, 4),
    )


def test_cross_entropy_of_large_logits_and_ignored_rows(device):
    x = leaf_of(device, [[1e300, 1e300, 0, -INF], [NAN, INF, 1, 2], [1, 2, 3, 4]])
    target = torch.tensor([1, 3, 0], device=device)
    assert_same_gradients(
        lambda x: dynreduce.cross_entropy(x, target, ignore_index=3),
        lambda x: functional.cross_entropy(
            x.where(target[:, None] != 3, 0), target, ignore_index=3, reduction="none"
        ),
        x,
    )


@pytest.mark.needs_compiler
def test_cross_entropy_in_float16_is_rounded_once_and_makes_no_temporary(device):
    x = (4 * leaf(device, 2, 1000, 3)).detach().half().requires_grad_()
    target = x.argmax(1)
    # A scaled loss lifts shares that float16 could not hold.
    loss = dynreduce.cross_entropy(x, target, 1).sum() * 4096
    with torch.profiler.profile(profile_memory=True, acc_events=True) as profile:
        (dx,) = torch.autograd.grad(loss, x)
    sizes = [max(e.self_cpu_memory_usage, e.self_device_memory_usage) for e in profile.events()]
    assert [size for size in sizes if size >= x.numel()] == [pytest.approx(x.nbytes, abs=512)]

    wide = x.detach().double().requires_grad_()
    loss = functional.cross_entropy(wide, target, reduction="sum") * 4096
    (expected,) = torch.autograd.grad(loss, wide)
    torch.testing.assert_close(dx.double(), expected, rtol=2**-11 + 1e-5, atol=2**-24)


def test_a_target_out_of_range_gives_nan_on_a_gpu(device):
    if device == "cpu":
        pytest.skip("the CPU refuses such a target")
    target = torch.tensor([4, 1, -1], device=device)
    (dx,) = gradients(lambda x: dynreduce.cross_entropy(x, target), leaf(device, 3, 4))
    assert dx.isnan().sum(1).tolist() == [4, 0, 4]


def test_an_empty_batch_gives_its_parameters_zeros(device):
    x, weight = leaf(device, 0, 4), leaf(device, 4)
    dx, dweight = gradients(lambda x, w: dynreduce.rms_norm(x, weight=w), x, weight)
    assert (dx.shape, dweight.tolist()) == ((0, 4), [0] * 4)
