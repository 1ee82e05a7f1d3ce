"""Transforms beside PyTorch's own, and under autograd, torch.compile and CUDA graphs."""

import weakref

import pytest
from libraries import library_named
from transform_reference import assert_near, normal

import dynreduce

torch = pytest.importorskip("torch", reason="PyTorch is not installed")
functional = torch.nn.functional


def tensor(device, *shape, seed=0):
    return torch.from_numpy(normal(*shape, seed=seed)).to(device)


@pytest.fixture
def x(device):
    return tensor(device, 6, 40)


def every_function(x, weight, target):
    above = dynreduce.Operation("sum", expression="x > t", parameters={"t": 0.5})
    where = (weight > 0).expand_as(x)
    return (
        dynreduce.softmax(x, where=where),
        dynreduce.log_softmax(x, statistics=True),
        dynreduce.rms_norm(x, weight=weight, eps=0.25),
        dynreduce.layer_norm(x, weight=weight, bias=weight, statistics=True),
        dynreduce.quantize(x, -1, torch.int8, statistics=True),
        dynreduce.cross_entropy(x, target, ignore_index=3, statistics=True),
        dynreduce.transform(
            x,
            "(x - top) * gain + n + y",
            results={"top": "max", "n": above},
            inputs={"y": weight},
            parameters={"gain": 2},
            where=where,
            statistics=True,
        ),
    )


def arguments_for(x, seed=1):
    return x, tensor(x.device, x.shape[1], seed=seed), torch.arange(x.shape[0], device=x.device)


def assert_same(results, expected):
    torch.testing.assert_close(results, expected, rtol=0, atol=0)


def compiled(function, device, **options):
    torch.compiler.reset()
    # Inductor needs many seconds to compile for a CPU.
    backend = "aot_eager" if device == "cpu" else "inductor"
    return torch.compile(function, fullgraph=True, backend=backend, **options)


def test_they_agree_with_pytorch(x):
    x, weight, target = arguments_for(x)
    wide, w = x.double(), weight.double()
    for ours, theirs in [
        (dynreduce.softmax(x), wide.softmax(-1)),
        (dynreduce.log_softmax(x), wide.log_softmax(-1)),
        (dynreduce.rms_norm(x, weight=weight), functional.rms_norm(wide, (40,), w, 1e-6)),
        (
            dynreduce.layer_norm(x, weight=weight, bias=weight),
            functional.layer_norm(wide, (40,), w, w),
        ),
        (
            dynreduce.cross_entropy(x, target),
            functional.cross_entropy(wide, target, reduction="none"),
        ),
    ]:
        assert_near(ours.cpu().numpy(), theirs.cpu().numpy())


def test_batch_norm_stays_channels_last(device):
    x = tensor(device, 4, 8, 5, 5).contiguous(memory_format=torch.channels_last)
    expected = functional.batch_norm(x.double(), None, None, training=True)
    for function in (dynreduce.layer_norm, compiled(dynreduce.layer_norm, device)):
        result = function(x, (0, 2, 3))
        assert result.stride() == x.stride()
        assert_near(result.cpu().numpy(), expected.cpu().numpy())


@pytest.mark.needs_compiler
def test_repeats_are_native_and_keep_no_tensor(x, monkeypatch):
    from dynreduce._torch import TORCH

    if not hasattr(TORCH, "repeats"):
        pytest.skip("this PyTorch lacks DLPack's C functions")
    others = arguments_for(2 * x, seed=2)
    expected = every_function(*others)
    arguments = arguments_for(x)
    every_function(*arguments)
    dynreduce.softmax(x, out=x, statistics=True)
    weight = weakref.ref(arguments[1])
    del arguments
    assert weight() is None
    monkeypatch.setattr(TORCH, "reduce", None)
    assert_same(every_function(*others), expected)
    assert dynreduce.softmax(x, out=x, statistics=True)[0] is x


def test_a_repeated_call_notices_that_a_gradient_is_needed(x):
    x, weight, target = arguments_for(x)
    tracked, parameter = torch.nn.Parameter(x), torch.nn.Parameter(weight)
    for call in [
        lambda: dynreduce.cross_entropy(tracked, target),
        lambda: dynreduce.rms_norm(x, weight=parameter),
        lambda: dynreduce.layer_norm(x, weight=weight, bias=parameter),
    ]:
        with torch.no_grad():
            assert not call().requires_grad
        assert call().requires_grad
    for name, call in [
        ("x", lambda: dynreduce.quantize(tracked, -1, torch.int8)),
        ("out", lambda: dynreduce.softmax(x, out=torch.nn.Parameter(x + 1))),
    ]:
        with torch.no_grad():
            call()
        with pytest.raises(ValueError, match=rf"^{name} requires a gradient.*torch\.no_grad"):
            call()


def test_autograd_notices_what_was_overwritten(x):
    q, scale = dynreduce.quantize(x, -1, torch.int8)
    for _ in range(2):
        before = [each._version for each in (x, q, scale)]
        dynreduce.softmax(x, out=x)
        dynreduce.quantize(x, -1, torch.int8, out=(q, scale))
        assert [each._version - 1 for each in (x, q, scale)] == before


@pytest.mark.needs_compiler
def test_compile_takes_one_graph_for_all_shapes(device):
    function = compiled(every_function, device, dynamic=True)
    for number, shape in enumerate([(6, 40), (9, 44)]):
        arguments = arguments_for(tensor(device, *shape))
        with torch._dynamo.config.patch(error_on_recompile=number > 0):
            results = function(*arguments)
        assert_same(results, every_function(*arguments))


def test_compile_works_in_place_and_refuses_other_overlap(x, device):
    def write(x, out):
        return dynreduce.softmax(x, out=out, statistics=True)[1]

    expected, statistics = dynreduce.softmax(x, statistics=True)
    assert_same(compiled(write, device)(x, x), statistics)
    assert_same(x, expected)
    with pytest.raises((ValueError, RuntimeError), match="out overlaps x"):
        compiled(lambda x: write(x[1:], x[:-1]), device)(x)


@pytest.mark.needs_compiler
def test_a_compiled_call_takes_new_numbers_and_a_pair_for_out(x, device):
    def call(x, q, scale, number):
        y = dynreduce.transform(x, "x - m * p", results={"m": "max"}, parameters={"p": number})
        return dynreduce.quantize(dynreduce.rms_norm(y, eps=number), -1, q.dtype, out=(q, scale))

    function = compiled(call, device)
    for number in (0.5, 2.0, 4.0):
        outs = x.new_zeros(6, 40, dtype=torch.int8), x.new_zeros(6, 1)
        function(x, *outs, number)
        assert_same(outs, call(x, *map(torch.zeros_like, outs), number))


def test_the_operator_keeps_pytorchs_rules(x):
    options = ([0], True, ["default"], "propagate", "first", 0.0, False, False, [], None, None)
    transform = {"results": "", "statistics": True, "eps": 1e-5}
    torch.library.opcheck(
        torch.ops.dynreduce.reduce.default, (x.T, ["layer_norm"], *options), transform
    )


def test_meta_tensors_give_shapes_types_and_strides():
    x = torch.empty(7, 6, 5, dtype=torch.float16, device="meta").permute(2, 0, 1)
    q, scale = dynreduce.quantize(x, 1, torch.float8_e4m3fn)
    assert (q.shape, q.stride(), q.dtype) == (x.shape, x.stride(), torch.float8_e4m3fn)
    assert (scale.shape, scale.dtype) == ((5, 1, 6), torch.float32)
    loss = dynreduce.cross_entropy(x, torch.empty(5, 6, dtype=torch.int64, device="meta"), 1)
    assert (loss.shape, loss.dtype) == ((5, 6), torch.float32)


@pytest.mark.parametrize("shape", [(6, 40), (2, 1 << 22)])
def test_a_cuda_graph_replays_them(shape):
    device = library_named("torch-gpu").device
    x, weight, target = arguments_for(tensor(device, *shape))
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        results = every_function(x, weight, target)
    for seed in (2, 3):
        x.copy_(tensor(device, *shape, seed=seed))
        graph.replay()
        assert_same(results, every_function(x, weight, target))
