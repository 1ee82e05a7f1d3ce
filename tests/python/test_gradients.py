"""The gradients of reductions. Operations share calls, since each new call compiles a kernel."""

import pytest
from gradient_reference import assert_same_gradients, check, gradients, leaf, leaf_of, torch

import dynreduce

NAN, INF = float("nan"), float("inf")
REFERENCES = {
    "sum": lambda x: x.sum(-1),
    "mean": lambda x: x.mean(-1),
    "var": lambda x: x.var(-1, correction=0),
    "std": lambda x: x.std(-1, correction=0),
    "norm1": lambda x: torch.linalg.vector_norm(x, 1, -1),
    "norm2": lambda x: torch.linalg.vector_norm(x, 2, -1),
    "rms": lambda x: torch.linalg.vector_norm(x, 2, -1) / x.shape[-1] ** 0.5,
    "sumsq": lambda x: x.square().sum(-1),
    "logsum": lambda x: x.sum(-1).log(),
    "logsumexp": lambda x: x.logsumexp(-1),
    "prod": lambda x: x.prod(-1),
    "prod_nonzero": lambda x: x.where(x != 0, 1).prod(-1),
    "min": lambda x: x.amin(-1),
    "max": lambda x: x.amax(-1),
    "absmax": lambda x: x.abs().amax(-1),
}
GROUPS = (tuple(REFERENCES)[:8], tuple(REFERENCES)[8:])
# One for each way in which a derivative uses the axes.
AXIS_AWARE = ("mean", "prod", "max")
WEIGHTED = ("sum", "mean", "var", "std")


def every(x, axis=-1, **options):
    return [each for group in GROUPS for each in dynreduce.reduce(x, group, axis, **options)]


def one(operation, **options):
    (group,) = [group for group in GROUPS if operation in group]
    return lambda x: dynreduce.reduce(x, group, -1, **options)[group.index(operation)]


def slopes(operation, x):
    """Of one row. It is repeated, so that the call shares the other tests' kernels."""
    repeated = x.repeat(3, 1)
    return torch.autograd.grad(one(operation)(repeated).sum(), repeated)[0][:1].tolist()


def rows(device):
    """Their sums are positive, for logsum."""
    return leaf_of(device, [[0.5, -1.25, 2, 0.75], [3, 1.5, -0.25, 1], [-2, 0.25, 1.75, 1.5]])


def test_every_operation_has_a_derivative_or_gives_whole_numbers():
    whole = {"argmin", "argmax", "all", "any", "count", "count_nonzero"}
    assert {name for name, _, _ in dynreduce._native.operations} == {*REFERENCES, *whole}


def test_gradcheck(device):
    check(lambda x: every(x, correction=1), rows(device))


def test_gradcheck_with_a_mask_and_nan_omitted(device):
    where = torch.tensor([[1, 1, 1, 1], [1, 0, 1, 1], [0, 1, 1, 1]], device=device).bool()
    holes = torch.tensor([0, NAN, 0, 0, 0, 0, 0, NAN, 0, 0, 0, 0], device=device).view(3, 4)
    check(lambda x: every(x + holes, where=where, nan="omit", keepdims=True), rows(device))


def test_a_mask_may_enlarge_x(device):
    where = torch.tensor([[1, 1, 1, 1], [1, 0, 1, 1], [1, 1, 0, 0]], device=device).bool()
    check(lambda x: dynreduce.reduce(x, ("mean", "max"), -1, where=where), rows(device)[0])


@pytest.mark.parametrize("operation", REFERENCES)
def test_ties_zeros_and_kinks_are_as_in_pytorch(device, operation):
    x = [[2, 2, -2, 1], [0, 3, 4, 5], [0, 3, 0, 5], [1, 1, 1, 1], [0.5, -1.25, 2, 0.75]]
    x += [] if operation == "logsum" else [[0, 0, 0, 0]]
    assert_same_gradients(one(operation), REFERENCES[operation], leaf_of(device, x))


def test_second_derivatives_of_a_product_with_zeros(device):
    check(one("prod"), leaf_of(device, [[0, 3, 4, 5], [0, 3, 0, 5], [0, 0, 0, 2]]))


@pytest.mark.parametrize("create_graph", [False, True])
@pytest.mark.parametrize("operation", REFERENCES)
def test_what_is_left_out_gets_zero_whatever_it_holds(device, operation, create_graph):
    x = leaf_of(device, [[1, INF, 3, NAN], [-INF, 2, NAN, 0.5], [INF, NAN, 1e308, -INF]])
    where = torch.tensor([[1, 0, 1, 1], [0, 1, 0, 1], [0, 1, 0, 0]], device=device).bool()
    kept = where & ~x.isnan()
    (dx,) = gradients(one(operation, where=where, nan="omit"), x, create_graph=create_graph)
    (expected,) = gradients(lambda x: REFERENCES[operation](x[kept].view(2, 2)), x)
    assert not dx[~kept].any()
    torch.testing.assert_close(dx, expected)
    if create_graph and dx.requires_grad:
        assert torch.autograd.grad(dx.square().sum(), x)[0].isfinite().all()


def test_large_and_small_values(device):
    def row(*values):
        return leaf_of(device, [values])

    assert slopes("logsumexp", row(1e300, 1e300, 0, -INF)) == [[0.5, 0.5, 0, 0]]
    assert slopes("logsumexp", row(INF, 1, INF, 2)) == [[0.5, 0, 0.5, 0]]
    assert slopes("max", row(INF, NAN, 1, NAN)) == [[0, 0.5, 0, 0.5]]
    for unit in (2.0**1000, 2.0**-1000):
        assert slopes("norm2", row(3 * unit, 0, -4 * unit, 0)) == [[0.6, 0, -0.8, 0]]
        assert slopes("std", row(unit, -unit, unit, -unit)) == [[0.25, -0.25, 0.25, -0.25]]
        assert slopes("prod", row(unit, unit, 1 / unit, 1 / unit)) == [
            [1 / unit, 1 / unit, unit, unit]
        ]
    torch.testing.assert_close(
        slopes("std", row(1.7e308, -1.7e308, -1.7e308, -1.7e308)), slopes("std", row(1, -1, -1, -1))
    )
    assert slopes("prod", row(1e300, 1e300, 1e300, 0)) == [[0, 0, 0, INF]]


def test_a_variance_that_is_not_defined_has_no_finite_gradient(device):
    for operation in ("var", "std"):
        assert gradients(one(operation, correction=5), rows(device))[0].isnan().all()


@pytest.mark.parametrize(("shape", "axis"), [((3, 0), 1), ((0, 4), 1), ((), 0), ((3, 1), ())])
def test_empty_reductions_and_those_of_one_element(device, shape, axis):
    x = torch.full(shape, 2.0, dtype=torch.float64, device=device, requires_grad=True)
    (dx,) = torch.autograd.grad(torch.stack(dynreduce.reduce(x, AXIS_AWARE, axis)).sum(), x)
    assert torch.equal(dx, torch.full_like(x, len(AXIS_AWARE)))


def test_several_axes_in_any_order(device):
    x = leaf(device, 2, 3, 4)
    assert_same_gradients(
        lambda x: dynreduce.reduce(x.permute(1, 0, 2), AXIS_AWARE, (-1, 0)),
        lambda x: [REFERENCES[operation](x.flatten(1)) for operation in AXIS_AWARE],
        x,
    )


@pytest.mark.parametrize("ties", ["first", "last"])
def test_with_indices_the_gradient_goes_to_the_index(device, ties):
    x = leaf_of(device, [[[1, -7, 3], [-7, 7, 7]], [[NAN, 2, 2], [1, 1, 2]], [[1, 2, 3]] * 2])
    where = torch.tensor([True, True, False], device=device).view(3, 1, 1).expand(3, 2, 3)
    operations = ("min", "sum", "max", "absmax")
    options = {"where": where.contiguous(), "nan": "omit", "ties": ties, "indices": True}
    low, _, high, largest = dynreduce.reduce(x, operations, (2, 1), **options)
    for (values, indices), sign in ((low, 1), (high, 1), (largest, x.sign().nan_to_num())):
        expected = torch.zeros(3, 6, dtype=x.dtype, device=device)
        expected[[0, 1], indices[:2]] = 1
        (dx,) = torch.autograd.grad(values.sum(), x, retain_graph=True)
        assert torch.equal(dx, expected.view(3, 3, 2).mT * sign)


def weighted_references(x, w):
    total = w.expand(torch.broadcast_shapes(x.shape, w.shape)).sum(-1)
    mean = (x * w).sum(-1) / total
    var = (w * (x - mean[..., None]).square()).sum(-1) / (total - 0.5)
    return (x * w).sum(-1), mean, var, var.sqrt()


@pytest.mark.parametrize("shape", [(3, 4), (4,)])
def test_weights(device, shape):
    def weighted(x, w):
        return dynreduce.reduce(x, WEIGHTED, -1, weights=w, correction=0.5)

    x, w = rows(device), (leaf(device, *shape).abs() + 0.5).detach().requires_grad_()
    check(weighted, x, w)
    for inputs in ((x, w), (x.detach(), w), (x, w.detach())):
        assert_same_gradients(weighted, weighted_references, *inputs)


@pytest.mark.parametrize("unit", [2.0**1023, 2.0**-1070])
def test_weights_whose_sum_or_its_inverse_overflows(device, unit):
    def weighted(x, w):
        return dynreduce.reduce(x, WEIGHTED, -1, weights=w)[1:]

    x = rows(device)
    w = torch.tensor([1, 1.5, 1.25, 1], dtype=x.dtype, device=device)
    torch.testing.assert_close(gradients(weighted, x, w * unit), gradients(weighted, x, w))


def test_weights_that_are_left_out_get_zero(device):
    x = leaf_of(device, [[1, INF, 3, NAN], [5, 2, NAN, 0.5], [INF, 1, 2, 3]])
    w = leaf_of(device, [[1, NAN, 2, INF], [-1, 3, 1, 0.5], [1, 0, NAN, 1]])
    where = torch.tensor([[1, 0, 1, 1], [0, 1, 1, 1], [0, 0, 0, 0]], device=device).bool()
    kept = where & ~x.isnan()
    options = {"where": where, "nan": "omit", "correction": 0.5}
    assert_same_gradients(
        lambda x, w: [each[:2] for each in dynreduce.reduce(x, WEIGHTED, -1, weights=w, **options)],
        lambda x, w: weighted_references(x[kept].view(2, 2), w[kept].view(2, 2)),
        x,
        w,
    )


def test_a_weighted_mean_of_no_elements_has_the_second_derivative_zero(device):
    x, w, seed = leaf(device, 2, 4), leaf_of(device, [1, 2, 3, 4]), leaf_of(device, [1, 2])
    where = torch.tensor([[True], [False]], device=device).expand(2, 4)
    means = dynreduce.mean(x, -1, weights=w, where=where)
    (dx,) = torch.autograd.grad(means, x, seed, create_graph=True)
    assert torch.autograd.grad(dx.sum(), seed)[0].tolist() == pytest.approx([1, 0])


def test_dot(device):
    check(lambda x, y: dynreduce.dot(x, y, -1), leaf(device, 3, 4), leaf(device, 4, seed=1))
    x, y = leaf_of(device, [1, NAN, 3, INF]), leaf_of(device, [4, INF, 5, NAN])
    dx, dy = torch.autograd.grad(dynreduce.dot(x, y, nan="omit"), (x, y))
    assert (dx.tolist(), dy.tolist()) == ([4, 0, 5, 0], [1, 0, 3, 0])


def test_a_result_of_a_narrow_type_does_not_spoil_the_gradient(device):
    # In float16 the first two would tie, and the norm is infinite.
    x = leaf_of(device, [[60000, 60001, 3, -50000], [0.1, 0.2, 0.3, 0.4]])
    operations = ("max", "norm2")
    assert_same_gradients(
        lambda x: dynreduce.reduce(x, operations, -1, dtype=torch.float16),
        lambda x: [REFERENCES[operation](x) for operation in operations],
        x,
    )


@pytest.mark.parametrize("operation", ["norm2", "var", "std", "logsumexp"])
def test_bfloat16_is_rounded_once(device, operation):
    x = leaf(device, 3, 300, dtype=torch.bfloat16)
    where = (torch.arange(300, device=device) % 3 > 0).repeat(3, 1)
    with torch.no_grad():
        x[1] = 0
        x[~where] = NAN
    wide = x.detach().double().requires_grad_()
    (expected,) = gradients(lambda x: REFERENCES[operation](x[where].view(3, 200)), wide)
    for create_graph in (False, True):
        (dx,) = gradients(
            lambda x: dynreduce.reduce(x, operation, -1, where=where), x, create_graph=create_graph
        )
        assert dx.dtype == torch.bfloat16
        torch.testing.assert_close(dx.double(), expected, rtol=2**-8 + 1e-5, atol=0)


def test_sums_keep_neither_their_input_nor_their_result(device):
    x = rows(device)
    doubled = 2 * x
    total = dynreduce.sum(doubled, -1)
    doubled.zero_()
    total /= 2
    assert torch.equal(torch.autograd.grad(total.sum(), x)[0], torch.ones_like(x))

    doubled = 2 * x
    norm = dynreduce.norm2(doubled, -1)
    doubled.zero_()
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        norm.sum().backward()


@pytest.mark.needs_compiler
def test_whole_numbers_need_no_gradient(device):
    above = dynreduce.Operation("count_nonzero", expression="x > 1")
    types = (torch.int32, torch.float32, None)
    results = dynreduce.reduce(rows(device), ("sum", above, "mean"), -1, dtype=types)
    assert [each.requires_grad for each in results] == [False, False, True]


def test_a_misspelt_operation_is_not_taken_for_one_without_a_derivative(device):
    with pytest.raises(ValueError, match=r"summ.*norm2"):
        dynreduce.reduce(rows(device), "summ")


def test_a_derivative_that_we_lack_is_an_error(device):
    x = rows(device)
    plain, text = x.detach(), dynreduce.Operation("sum", expression="x * y")
    for name, case, call in [
        ("x", "for an operation that", lambda: dynreduce.reduce(x, text, inputs={"y": plain})),
        (".*y.*", "for an", lambda: dynreduce.reduce(plain, ("max", text), inputs={"y": x})),
        ("x", "for an", lambda: dynreduce.reduce(x, dynreduce.Operation(definition="struct"))),
        ("x", "for quantize", lambda: dynreduce.quantize(x, -1, torch.int8)),
        ("x", "for transform", lambda: dynreduce.transform(x, "x * i", results={"i": "argmax"})),
        ("x", "for a call with out", lambda: dynreduce.sum(x, -1, out=plain.new_empty(3))),
        ("y", "for a call with out", lambda: dynreduce.dot(plain, x, out=plain.new_empty(()))),
        ("out", "for a call with out", lambda: dynreduce.softmax(plain, out=rows(device))),
    ]:
        message = rf"^{name} requires a gradient, and dynreduce has none {case}.*torch\.no_grad"
        with pytest.raises(ValueError, match=message):
            call()
