"""PyTorch's own samples and error inputs, for every operator that we take over.

Each operator gets a few samples in one type, and with DYNREDUCE_TEST_FULL=1 all in every type.
"""

import random

import pytest
from covering import FULL_RUN
from enabling import compare, copied, reasons, served, tensors_in, torch, with_ours
from hypothesis import settings

SAMPLES = 3

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

# PyTorch's name for the samples, a part of our operator's name, and the type of the short run.
# Those that share a type share kernels, which keeps that run short.
CASES = [
    ("sum", "sum", "float32"),
    ("nansum", "nansum", "float16"),
    ("mean", "mean", "float32"),
    ("nanmean", "nansum", "float16"),
    ("prod", "prod", "int8"),
    ("amax", "amax", "float32"),
    ("amin", "amin", "uint8"),
    ("aminmax", "aminmax", "int32"),
    ("max.reduction_with_dim", "max.dim", "float32"),
    ("max.reduction_no_dim", "max", "float32"),
    ("min.reduction_with_dim", "min.dim", "bool"),
    ("min.reduction_no_dim", "min", "uint8"),
    ("argmax", "argmax", "bfloat16"),
    ("argmin", "argmin", "int64"),
    ("var", "var", "float32"),
    ("var.unbiased", "var", "float32"),
    ("std", "std", "float64"),
    ("std.unbiased", "std", "float64"),
    ("var_mean", "var_mean", "float32"),
    ("std_mean", "std_mean", "float32"),
    ("linalg.vector_norm", "vector_norm", "float32"),
    ("norm", "vector_norm", "float32"),
    ("logsumexp", "logsumexp", "float32"),
    ("all", "all", "uint8"),
    ("any", "any", "bool"),
    ("count_nonzero", "count_nonzero", "float32"),
    ("softmax", "_softmax", "float64"),
    ("softmax.with_dtype", "_softmax", "float32"),
    ("log_softmax", "_log_softmax", "float64"),
    ("_softmax_backward_data", "_softmax_backward_data", "float64"),
    ("nn.functional.cross_entropy", "_log_softmax", "float32"),
    ("native_layer_norm", "layer_norm", "float32"),
    ("nn.functional.layer_norm", "layer_norm", "float64"),
    ("nn.functional.rms_norm", "rms_norm", "float64"),
    ("nn.functional.group_norm", "group_norm", "float64"),
    ("nn.functional.instance_norm", "batch_norm", "float32"),
    ("nn.functional.batch_norm", "batch_norm", "float64"),
    ("native_batch_norm", "native_batch_norm", "float32"),
    ("_native_batch_norm_legit", "batch_norm_legit", "float32"),
    ("_batch_norm_with_update", "batch_norm_with_update", "float32"),
]
NAMES = [name for name, _, _ in CASES]
FLOATS = ["float16", "bfloat16", "float32", "float64"]
TYPES = [*FLOATS, "bool", "uint8", "int8", "int32", "int64", "complex64"]
RUNS = [(n, leaf, t) for n, leaf, own in CASES for t in (TYPES if FULL_RUN else [own])]


@pytest.fixture(scope="module")
def infos():
    pytest.importorskip("expecttest", reason="PyTorch's samples need expecttest")
    from torch.testing._internal.common_methods_invocations import op_db

    # PyTorch's import has loaded a profile of its own.
    settings.load_profile("seeded")
    return {info.full_name: info for info in op_db}


def call_of(info):
    return lambda x, args, kwargs: info(x, *args, **kwargs)


def parts(sample):
    return sample.input, sample.args, sample.kwargs


def samples_of(info, device, dtype):
    if dtype not in info.supported_dtypes(device):
        pytest.skip(f"PyTorch has no {info.name} of {dtype} here")
    wants_gradient = info.supports_autograd and dtype in info.supported_backward_dtypes(device)
    samples = list(info.sample_inputs(device, dtype, requires_grad=wants_gradient))
    if FULL_RUN:
        return samples + [sample.noncontiguous() for sample in samples]
    full = [sample for sample in samples if sample.input.numel() > 1]
    return random.Random(0).sample(full, min(SAMPLES, len(full)))


def excuses(info, sample):
    """The reasons for which this sample may be declined."""
    found = set()
    if sample.input.is_complex():
        found.add("complex input")
    if sample.input.numel() == 0:
        found.add("empty input")
    if "norm" in info.name and any(
        isinstance(each, float) and each < 0 for each in (*sample.args, sample.kwargs.get("eps"))
    ):
        found.add("a negative eps")
    if (
        info.name.startswith(("var", "std"))
        and not call_of(info)(*parts(sample))[0 if info.name.endswith("mean") else ...]
        .isfinite()
        .any()
    ):
        found.add("no degrees of freedom")
    return found


@pytest.mark.parametrize(("name", "leaf", "dtype"), RUNS)
def test_samples_are_served_with_pytorchs_results(infos, name, leaf, dtype, device):
    info, ever_served = infos[name], set()
    for sample in samples_of(info, device, getattr(torch, dtype)):
        report = compare(call_of(info), *parts(sample))
        assert reasons(report) <= excuses(info, sample), sample
        ever_served |= served(report)
    assert dtype == "complex64" or any(leaf in each for each in ever_served)


@pytest.mark.parametrize("size", ["right", "empty"])
def test_samples_are_written_to_out(infos, size, device):
    def into_out(info, x, args, kwargs, outs):
        with torch.no_grad():
            return info(x, *args, **kwargs, out=tuple(outs) if len(outs) > 1 else outs[0])

    # test_enable.py has the batch norms, whose keywords differ.
    cases = [case for case in CASES if infos[case[0]].supports_out and "batch" not in case[0]]
    assert len(cases) > 15
    for name, _, dtype in cases:
        info = infos[name]
        for sample in samples_of(info, device, getattr(torch, dtype)):
            results = tensors_in(call_of(info)(*copied(parts(sample))))
            outs = [r.new_zeros(r.shape if size == "right" else 0).detach() for r in results]
            # The second call takes the remembered way.
            for _ in range(2):
                report = compare(into_out, info, *parts(sample), outs)
                assert reasons(report) <= excuses(info, sample), (name, sample)
                assert report or sample.input.numel() == 0, (name, sample)


def test_error_inputs_raise_pytorchs_errors(infos, device):
    def error_of(info, sample):
        with pytest.raises(Exception) as raised:
            call_of(info)(*parts(sample))
        return raised.type, str(raised.value).partition("\nException raised from")[0]

    cases = [
        (infos[name], error.sample_input)
        for name in NAMES
        if infos[name].error_inputs_func is not None
        for error in infos[name].error_inputs(device)
    ]
    assert len(cases) > 20
    for info, sample in cases:
        assert with_ours(error_of, info, sample)[0] == error_of(info, sample)


@pytest.mark.parametrize(
    "name", [name for name, _, dtype in CASES if dtype == "float64" or FULL_RUN]
)
def test_second_derivatives(infos, name, device):
    info = infos[name]
    if not (info.supports_autograd and info.supports_gradgrad):
        pytest.skip(f"PyTorch has no second derivative of {name}")
    samples = [s for s in samples_of(info, device, torch.float64) if s.input.numel() > 1]
    sample = min(samples, key=lambda sample: sample.input.numel())
    leaves = [each for each in tensors_in(parts(sample)) if each.requires_grad]

    def function(*_):
        # gradcheck changes the leaves in place.
        results = tensors_in(call_of(info)(*parts(sample)))
        return tuple(each for each in results if each.requires_grad)

    def check():
        assert torch.autograd.gradcheck(function, leaves, fast_mode=True)
        assert torch.autograd.gradgradcheck(function, leaves, fast_mode=True)

    _, report = with_ours(check)
    assert served(report)
    assert not reasons(report)
