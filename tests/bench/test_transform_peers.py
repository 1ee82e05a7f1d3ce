"""PyTorch's calls for the transforms compute what the cases say, with the expected function."""

from pathlib import Path

import pytest

torch = pytest.importorskip("torch")

LENGTHS = (2, 3, 4, 5)
# Each with a function of PyTorch that its call must use.
STRUCTURES = [
    ("softmax", (1,), "", "softmax"),
    ("softmax", (2, 3), "where=bool:4x5", "softmax"),
    ("softmax", (0, 2), "", "logsumexp"),
    ("log_softmax", (1, 2), "", "log_softmax"),
    ("log_softmax", (1, 3), "", "logsumexp"),
    ("rms_norm", (3,), "weight=f64:5", "rms_norm"),
    ("rms_norm", (3,), "weight=f64:4x1", "rms_norm"),
    ("rms_norm", (0, 2), "weight=f64:2x1x4x1", "rsqrt"),
    ("layer_norm", (2, 3), "weight=f64:1x1x4x5 bias=f64:4x5", "layer_norm"),
    ("layer_norm", (2, 3), "weight=f64:3x4x1 bias=f64:3x4x1", "group_norm"),
    ("layer_norm", (0, 2, 3), "weight=f64:3x1x1 bias=f64:3x1x1", "batch_norm"),
    ("layer_norm", (0, 1, 2), "bias=f64:5", "batch_norm"),
    ("layer_norm", (3,), "bias=f64:4x1", "layer_norm"),
    ("layer_norm", (1,), "weight=f64:3x1x1 bias=f64:3x1x1", "var_mean"),
    ("quantize(i8)", (1, 3), "", "amax"),
    ("transform(x/max(n,1e-12),n=norm2)", (1, 3), "", "normalize"),
    ("cross_entropy", (3,), "target=i64:2x3x4", "cross_entropy"),
    ("cross_entropy", (0,), "target=i32:3x4x5", "cross_entropy"),
]


def by_definition(op, axes, x, where=True, weight=1, bias=0, target=None):
    x = x.where(torch.as_tensor(where), -torch.inf)
    logarithms = x - x.exp().sum(axes, keepdim=True).log()
    centred = x - x.mean(axes, keepdim=True)

    def over_root(values, eps):
        return values / (values.square().mean(axes, keepdim=True) + eps).sqrt()

    return {
        "softmax": logarithms.exp,
        "log_softmax": lambda: logarithms,
        "rms_norm": lambda: over_root(x, 1e-6) * weight,
        "layer_norm": lambda: over_root(centred, 1e-5) * weight + bias,
        "quantize": lambda: (x / x.abs().amax(axes, keepdim=True) * 127).round().to(torch.int8),
        "transform": lambda: x / x.square().sum(axes, keepdim=True).sqrt(),
        "cross_entropy": lambda: -logarithms.gather(axes[0], target.unsqueeze(axes[0])).mean(),
    }[op.partition("(")[0]]()


class Calls(torch.overrides.TorchFunctionMode):
    def __init__(self):
        super().__init__()
        self.names = set()

    def __torch_function__(self, function, types, args=(), kwargs=None):
        self.names.add(function.__name__)
        return function(*args, **(kwargs or {}))


@pytest.fixture(autouse=True)
def _scripts_on_the_path(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).resolve().parents[2] / "host/bench")


def call_and_arrays(op, axes, operands, strides):
    from comparison.cases import Case, operand_of
    from comparison.transforms import operands_of, transform_call

    others = tuple(map(operand_of, operands.split()))
    case = Case("", "", LENGTHS, strides, 0, axes, (op,), "f64", "normal", 1, 0, 1, others)
    torch.manual_seed(1)
    x = torch.randn(140, dtype=torch.float64).as_strided(LENGTHS, strides)
    return transform_call(torch, case), {"x": x, **operands_of(torch, case, "cpu")}


@pytest.mark.parametrize("strides", [(60, 20, 5, 1), (70, 4, 1, 12)])
@pytest.mark.parametrize(("op", "axes", "operands", "function"), STRUCTURES)
def test_the_call_fits_the_structure(op, axes, operands, function, strides):
    call, arrays = call_and_arrays(op, axes, operands, strides)
    with Calls() as calls:
        result = call(arrays)
    assert function in calls.names
    result = result[0] if isinstance(result, tuple) else result
    torch.testing.assert_close(result, by_definition(op, axes, **arrays))


@pytest.mark.parametrize(
    ("op", "axes", "operands"),
    [
        ("softmax_backward", (1,), "y=f64:2x3x4x5"),
        (
            "layer_norm_backward",
            (3,),
            "x=f64:2x3x4x5 mean=f64:2x3x4x1 rstd=f64:2x3x4x1 weight=f64:5",
        ),
        ("layer_norm_backward", (0, 1, 2), "x=f64:2x3x4x5 mean=f64:5 rstd=f64:5 weight=f64:5"),
    ],
)
def test_a_backward_call_gives_the_gradients(op, axes, operands):
    call, a = call_and_arrays(op, axes, operands, (60, 20, 5, 1))
    grad = a["x"]
    if "y" in a:
        expected = a["y"] * (grad - (grad * a["y"]).sum(axes, keepdim=True))
        torch.testing.assert_close(call(a), expected)
        return
    normal = (a["saved"] - a["mean"]) * a["rstd"]
    sums = [(grad * normal).sum((0, 1, 2)), grad.sum((0, 1, 2))]
    torch.testing.assert_close(list(call(a)[1:]), sums)


@pytest.mark.parametrize(("op", "axes", "operands"), [each[:3] for each in STRUCTURES])
def test_torch_compile_sees_the_whole_call(op, axes, operands):
    """A break in its graph would make that peer look slower than it is."""
    call, arrays = call_and_arrays(op, axes, operands, (60, 20, 5, 1))
    torch.compiler.reset()
    torch.compile(call, backend="eager", fullgraph=True)(arrays)
