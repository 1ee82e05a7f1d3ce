"""dynreduce.torch: its switches, its report, and calls that PyTorch's own samples lack."""

import functools
import warnings

import pytest
from enabling import compare, copied, reasons, served, tensors_in, torch, with_ours

import dynreduce.torch
from dynreduce.torch import _first_call
from dynreduce.torch._operators import OPERATORS, RMS_BACKWARD

F = torch.nn.functional


def randn(*shape, device="cpu", dtype=torch.float32):
    generator = torch.Generator().manual_seed(sum(shape))
    return torch.randn(shape, generator=generator).to(device, dtype)


def served_sums(x):
    before = dynreduce.torch.report().get("aten::sum.dim_IntList", {"served": 0})["served"]
    x.sum(1)
    return dynreduce.torch.report().get("aten::sum.dim_IntList", {"served": 0})["served"] - before


@pytest.fixture
def no_earlier_warnings(monkeypatch):
    monkeypatch.setattr(_first_call, "_warned_of", set())


@pytest.mark.needs_compiler
def test_the_switches_nest_and_restore_the_dispatcher():
    def tables():
        known = [name for name in OPERATORS if torch._C._dispatch_has_kernel(name)]
        return [torch._C._dispatch_dump_table(name) for name in known if name != RMS_BACKWARD]

    x, before = randn(4, 8), tables()
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        dynreduce.torch.enable()
        dynreduce.torch.enable()
    with dynreduce.torch.enabled(reproducible=True):
        assert tables() != before
    assert served_sums(x) == 1
    dynreduce.torch.disable()
    dynreduce.torch.disable()
    with pytest.raises(KeyError), dynreduce.torch.enabled():
        raise KeyError
    assert served_sums(x) == 0
    assert tables() == before
    with pytest.raises(TypeError, match="reproducible is 'yes'; it must be True or False"):
        dynreduce.torch.enable("yes")


def test_the_report_counts_each_call_once_with_its_reason(device):
    x = randn(4, 8, device=device)

    def calls():
        for _ in range(3):
            x.sum(1)
            # PyTorch's kernel for the CPU calls its sum in turn.
            x.cfloat().mean(1)
        with pytest.raises(IndexError, match="Dimension out of range"):
            x.sum(2)

    assert with_ours(calls)[1] == {
        "aten::sum.dim_IntList": {"served": 3, "declined": {"PyTorch raises an error": 1}},
        "aten::mean.dim": {"served": 0, "declined": {"complex input": 3}},
    }


def arguments_for(overload, device):
    """By their names in the schema, for an input of 4 rows and 8 channels."""
    x = randn(4, 8, device=device)
    name = overload.name()
    if "cudnn" in name or "miopen" in name:
        x = x.view(4, 8, 1, 1)
    per_channel = "batch" in name
    mean, var = x.flatten(1).mean(int(not per_channel)), x.flatten(1).var(int(not per_channel))
    if not per_channel:
        mean, var = mean[:, None], var[:, None]
    known = {
        "self input": x,
        "grad_out grad_output": x.flip(0),
        "output": x.softmax(1),
        "weight bias running_mean": randn(8, device=device),
        "running_var": randn(8, device=device).abs(),
        "mean save_mean": mean,
        "rstd save_invstd save_var": var.rsqrt(),
        "reserve reserveSpace": x.new_empty(0, dtype=torch.uint8),
        "normalized_shape": [8],
        "training train update": True,
        "keepdim half_to_float": False,
        "momentum exponential_average_factor eps epsilon": 0.25,
        "dtype input_dtype": torch.float32,
        "output_mask": [True] * (2 if "rms" in name else 3),
        "correction group HxW": 1,
        "p ord": 2,
        "N": 4,
        "C": 8,
    }
    values = {each: value for names, value in known.items() for each in names.split()}
    return {
        argument.name: copied(values[argument.name])
        if argument.name != "dim"
        else [1]
        if "List" in str(argument.type)
        else 1
        for argument in overload._schema.arguments
        if not argument.is_out
    }


@pytest.mark.parametrize("name", OPERATORS)
def test_every_overload_is_served(name, device):
    packet_name, _, overload_name = name.removeprefix("aten::").partition(".")
    vendor = "miopen" if torch.version.hip else "cudnn"
    if packet_name.startswith(("cudnn", "miopen")) and not (
        device == "cuda" and packet_name.startswith(vendor)
    ):
        pytest.skip("this device has no such library")
    if name == RMS_BACKWARD and device == "cpu":
        pytest.skip("PyTorch has no such kernel; the samples of rms_norm check ours")
    packet = getattr(torch.ops.aten, packet_name)
    overload = getattr(packet, overload_name or "default")
    arguments = arguments_for(overload, device)
    outs = [argument.name for argument in overload._schema.arguments if argument.is_out]
    if outs:
        results = tensors_in(packet(**copied(arguments)))
        arguments |= dict(zip(outs, map(torch.zeros_like, results), strict=True))
    report = compare(lambda arguments: overload(**arguments), arguments)
    assert report == {name: {"served": 1, "declined": {}}}


@pytest.mark.parametrize("layout", [torch.contiguous_format, torch.channels_last])
def test_a_network_trains_and_evaluates_under_autocast(layout, device):
    def network():
        torch.manual_seed(0)
        layers = [torch.nn.BatchNorm2d(8), torch.nn.GroupNorm(2, 8)]
        return torch.nn.Sequential(torch.nn.Conv2d(8, 8, 1), *layers).to(
            device, memory_format=layout
        )

    def run(x):
        model, results = network().to(x.dtype), []
        for training in (True, True, False):
            with torch.autocast(device, torch.bfloat16):
                y = model.train(training)(x)
            results += [y, *torch.autograd.grad((y * x).sum(), [*model.parameters()])]
        return results, model.state_dict()

    x = randn(4, 8, 6, 6, device=device).contiguous(memory_format=layout)
    (theirs, their_state), ((ours, our_state), report) = run(x), with_ours(run, x)
    assert not reasons(report)
    assert {"batch_norm", "group_norm"} <= {
        n.removesuffix("_backward")[-10:] for n in served(report)
    }
    torch.testing.assert_close(our_state, their_state)
    # Each side rounds several times to bfloat16, so float64 decides.
    largest = max(each.abs().max() for each in theirs)
    for our, their, exact in zip(ours, theirs, run(x.double())[0], strict=True):
        assert (our.dtype, our.stride()) == (their.dtype, their.stride())
        assert (our - exact).abs().max() <= 2 * (their - exact).abs().max() + largest / 256


@pytest.mark.parametrize(
    ("values", "call"),
    [
        (torch.tensor([100, 100, 100], dtype=torch.int8), lambda x: x.sum(dtype=torch.int8)),
        (torch.tensor([200, 200], dtype=torch.uint8), torch.sum),
        (torch.tensor([0.75, 0.75, -3.5]), lambda x: x.sum(dtype=torch.int32)),
        (torch.tensor([1.001, -1.0]), lambda x: x.sum(dtype=torch.bfloat16)),
        (torch.tensor([1e5, 0, 0, 0]), lambda x: x.mean(dtype=torch.float16)),
        (torch.tensor([1.0, -1.0]), lambda x: x.sum(dtype=torch.bool)),
        (torch.tensor([1e8, 1, -1e8]), lambda x: x.sum(dtype=torch.float64)),
        (torch.tensor([[2, 0]], dtype=torch.uint8), lambda x: x.all(dim=())),
        (torch.tensor([[1e30]]), lambda x: torch.linalg.vector_norm(x, 3, 1)),
        (torch.tensor([1, torch.nan, 3, torch.nan]), lambda x: x.max(0)),
        (torch.tensor([1e-4, 3e-4], dtype=torch.bfloat16), lambda x: F.rms_norm(x, [2])),
    ],
)
def test_pytorchs_meanings_hold(values, call, device):
    x = values.to(device)
    ours, report = with_ours(call, x)
    assert served(report)
    assert not reasons(report)
    torch.testing.assert_close(ours, call(x), equal_nan=True)


def test_logsumexp_of_integers_follows_the_default_type():
    x = torch.arange(6).view(2, 3)
    try:
        for dtype in (torch.float32, torch.float64):
            torch.set_default_dtype(dtype)
            assert served(compare(lambda x: x.logsumexp(1), x))
    finally:
        torch.set_default_dtype(torch.float32)


def test_gradients_that_are_not_wanted_are_left_out(device):
    x, weight, bias = randn(4, 8, device=device), *randn(2, 8, device=device)
    for wanted in ([1, 2], [2], [0, 2]):
        args = [
            each.clone().requires_grad_(i in wanted) for i, each in enumerate((x, weight, bias))
        ]
        report = compare(lambda x, *rest: F.layer_norm(x, [8], *rest), *args)
        assert report["aten::native_layer_norm_backward"] == {"served": 1, "declined": {}}


def test_an_rms_norm_has_its_gradient_after_disable(device):
    x, weight = (
        each.requires_grad_() for each in (randn(4, 8, device=device), randn(8, device=device))
    )
    norm = functools.partial(F.rms_norm, x, [8], weight)
    ours, theirs = (torch.autograd.grad(y, (x, weight), x) for y in (with_ours(norm)[0], norm()))
    torch.testing.assert_close(ours, theirs)


@pytest.mark.needs_compiler
def test_tensors_whose_memory_is_not_plain(device):
    x = randn(4, 8, device=device)
    expected, shared = x.sum(1), x.clone()._lazy_clone()
    out, freed = expected.clone(), x.clone()
    shared_out = out._lazy_clone()
    freed.untyped_storage().resize_(0)
    with dynreduce.torch.enabled():
        assert served_sums(x) == served_sums(shared) == 1
        ours = {
            "negated": -torch._neg_view(x).sum(1),
            "zeros": expected + torch._efficientzerotensor(4, 8, device=device).sum(1),
            "shared": torch.sum(2 * x, 1, out=torch.empty_like(out)) / 2,
            "shared out": torch.sum(2 * x, 1, out=shared_out) / 2,
            "its twin": out,
        }
        with pytest.raises(RuntimeError, match="not allocated"):
            freed.softmax(1)
    assert torch._C._is_cow_tensor(shared)
    torch.testing.assert_close(ours, dict.fromkeys(ours, expected))


def test_a_misaligned_weight_is_read_through_a_copy():
    x, weight = randn(4, 8), torch.frombuffer(bytearray(33), dtype=torch.float32, offset=1)
    weight.copy_(x[0])
    ours, report = with_ours(F.layer_norm, x, [8], weight, weight)
    assert report == {"aten::native_layer_norm": {"served": 1, "declined": {}}}
    torch.testing.assert_close(ours, F.layer_norm(x, [8], x[0], x[0]))


def test_an_out_that_overlaps_the_input_goes_to_pytorch(device):
    report = compare(lambda x: torch._softmax(x, 1, False, out=x), randn(4, 8, device=device))
    assert reasons(report) == {"out overlaps another tensor"}


def test_pytorch_warns_each_time(device):
    x = randn(4, 8, device=device)
    with dynreduce.torch.enabled():
        for _ in range(2):
            with pytest.warns(UserWarning, match="degrees of freedom"):
                x.var(1, correction=8)
            with pytest.warns(UserWarning, match="was resized"):
                torch.testing.assert_close(torch.sum(x, 1, out=x.new_empty(9)), x.sum(1))


@pytest.mark.skipif(not hasattr(torch.Tensor, "has_names"), reason="PyTorch has no named tensors")
@pytest.mark.filterwarnings("ignore:Named tensors")
def test_names_are_not_lost_silently():
    x = randn(4, 8)
    with dynreduce.torch.enabled():
        x.sum(1)
        with pytest.raises(RuntimeError, match="Named tensors are currently unsupported"):
            x.refine_names("row", "column").sum(1)


def test_a_subclass_sees_only_the_programs_calls():
    seen = []

    class Watched(torch.Tensor):
        @classmethod
        def __torch_function__(cls, function, types, args=(), kwargs=None):
            seen.append(function.__name__)
            return super().__torch_function__(function, types, args, kwargs)

    result, report = with_ours(lambda x: x.sum(1), randn(3, 8).as_subclass(Watched))
    assert (seen, type(result), served(report)) == (["sum"], Watched, {"aten::sum.dim_IntList"})


def test_fake_tensors_and_function_transforms(device):
    with dynreduce.torch.enabled(), torch._subclasses.FakeTensorMode():
        assert F.rms_norm(torch.empty(4, 8, device=device), [8]).softmax(1).sum(1).shape == (4,)

    def loss(row):
        return (F.rms_norm(row, [8]).log_softmax(0) * row).sum()

    def derivatives(x):
        return torch.vmap(torch.func.grad(loss))(x), torch.func.jvp(loss, (x[0],), (x[1],))

    assert served(compare(derivatives, randn(4, 8, device=device)))


@pytest.mark.usefixtures("no_earlier_warnings")
def test_reproducible_results_have_the_same_bits_in_any_batch(device):
    x = randn(9, 3000, device=device) * randn(3000, device=device).mul(3).exp()

    def results(rows):
        rows = rows.clone().requires_grad_()
        y = F.layer_norm(rows, [3000])
        return [rows.sum(1), y, *torch.autograd.grad(y, rows, rows.detach().flip(1))]

    def alone_and_together():
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            x.prod(1)
            x.prod(0)
        columns = x.t().contiguous().sum(0)
        return results(x[7:8]), results(x), columns, [str(each.message) for each in caught]

    (alone, together, columns, messages), _ = with_ours(alone_and_together, reproducible=True)
    assert all(torch.equal(one[0], many[7]) for one, many in zip(alone, together, strict=True))
    assert torch.equal(columns, together[0])
    assert len(messages) == 1
    assert "a call of aten::prod.dim_int went to PyTorch" in messages[0]


def test_only_reproducible_mode_serves_what_pytorch_does_more_quickly():
    x, statistics = randn(4, 8, 32, 32), randn(2, 8).abs()
    assert reasons(compare(F.batch_norm, x, *statistics)) == {
        "PyTorch is quicker at a batch norm that does not train"
    }
    assert not reasons(compare(F.batch_norm, x, *statistics, reproducible=True))
