"""Autograd, torch.compile and the tensors that DLPack cannot describe."""

import itertools
import subprocess
import sys

import numpy as np
import pytest
from libraries import counting

import dynreduce

torch = pytest.importorskip("torch", reason="PyTorch is not installed")


@pytest.fixture
def x(device):
    return torch.from_numpy(counting(6, 40)).to(device)


def test_parameters_work_where_no_gradient_is_needed(x):
    weight = torch.nn.Parameter(x)
    for mode in (torch.no_grad, torch.inference_mode):
        with mode():
            assert torch.equal(dynreduce.sum(weight, 1), x.sum(1))
            assert torch.equal(dynreduce.sum(weight, 1, out=x.new_empty(6)), x.sum(1))
    assert torch.equal(dynreduce.argmax(weight, 1), x.argmax(1))


def test_operations_without_a_gradient_do_not_hinder_that_of_others(x):
    def loss(x):
        return (x.sum(1) * dynreduce.count_nonzero(x, 1, dtype=torch.float32)).sum()

    expected = x.count_nonzero(1)[:, None].float().expand_as(x)
    assert torch.equal(torch.func.grad(loss)(x), expected)
    weight = torch.nn.Parameter(x)
    torch.compile(loss, fullgraph=True, backend="aot_eager")(weight).backward()
    assert torch.equal(weight.grad, expected)


def test_autograd_notices_that_out_was_overwritten(x):
    saved = x.new_ones(18)[::3]
    for _ in range(2):
        loss = (x.new_ones(6, requires_grad=True) * saved).sum()
        dynreduce.sum(x, 1, out=saved)
        with pytest.raises(RuntimeError, match="modified by an inplace operation"):
            loss.backward()


def test_lazily_negated_tensors_keep_their_sign(x):
    negated = torch.complex(x, x).conj().imag
    assert negated.is_neg()
    assert torch.equal(dynreduce.sum(negated, 1), -x.sum(1))
    assert torch.equal(dynreduce.sum(x, 1, out=negated[:, 0]), x.sum(1))


def test_sparse_tensors_are_refused(x):
    with pytest.raises(TypeError, match="must be a dense array"):
        dynreduce.sum(x.to_sparse())


def test_meta_tensors_give_shapes_and_types():
    x = torch.empty(5, 6, 7, dtype=torch.int8, device="meta")
    values, where = dynreduce.absmax(x, (0, -1), keepdims=True, indices=True)
    assert (values.shape, values.dtype, where.dtype) == ((1, 6, 1), torch.uint8, torch.int64)
    assert dynreduce.absmax(x, (0, -1), keepdims=True, out=values) is values


def test_results_are_ordinary_tensors(x):
    result = dynreduce.sum(x, 1, dtype=torch.float64)
    assert torch.equal(result.resize_(1000)[:6], x.double().sum(1))


def test_a_repeat_needs_the_same_layout_and_arguments(x):
    square = x[:, :6]
    views = (square, square.T, square[1:], square.view(torch.int32), x[:, 6:12])
    for view, axis, keepdims in 2 * list(itertools.product(views, (-1, -2, (0, 1)), (False, True))):
        expected = view.amax(axis, keepdims)
        assert torch.equal(dynreduce.max(view, axis, keepdims=keepdims), expected)
    for _ in range(2):
        values, where = dynreduce.max(x, 1, indices=True)
        assert torch.equal(values, x.gather(1, where[:, None])[:, 0])
        for out in (x.new_zeros(6), x.new_zeros(12)[::2]):
            assert dynreduce.sum(x, 1, out=out) is out
            assert torch.equal(out, x.sum(1))
    for bad in (True, 1.0, (0, 1.0)):
        with pytest.raises(TypeError, match="axis is"):
            dynreduce.max(square, bad)
    with pytest.raises(ValueError, match="overlaps"):
        dynreduce.sum(x, 1, out=x.view(-1)[:6])


def test_a_pytorch_without_the_c_exchange_functions_is_served(x):
    from dynreduce._torch import Torch

    long = x.flatten().repeat(1 << 15)
    arguments = ("sum", None, False, None, "propagate", "first", 0, False, False)
    assert Torch().reduce(long, arguments, None) == long.double().sum()


def test_the_operator_keeps_pytorchs_rules(x):
    dynreduce.sum(x, 1)
    arguments = (["max", "sum"], [1], True, ["default", "f64"], "omit", "last", 0.0, True, False)
    torch.library.opcheck(torch.ops.dynreduce.reduce.default, (x, *arguments, [], None, None))


def scaled(x, out):
    (top, where), total = dynreduce.reduce(x * 2, ("max", "sum"), -1, keepdims=True, indices=True)
    dynreduce.sum(x, axis=(1,), out=out)
    return x - top, where + 1, total, dynreduce.sum(x, dtype=torch.float64)


def test_compile_takes_one_graph_for_all_shapes(device):
    torch.compiler.reset()
    # Inductor needs many seconds to compile for a CPU.
    backend = "aot_eager" if device == "cpu" else "inductor"
    compiled = torch.compile(scaled, fullgraph=True, dynamic=True, backend=backend)
    for number, shape in enumerate([(6, 40), (9, 70)]):
        x = torch.from_numpy(counting(*shape)).to(device)
        out = x.new_empty(shape[0])
        with torch._dynamo.config.patch(error_on_recompile=number > 0):
            results = compiled(x, out)
        assert torch.equal(out, x.sum(1))
        torch.testing.assert_close(results, scaled(x, out), rtol=0, atol=0)


def test_compile_refuses_a_gradient_that_we_lack():
    cube = dynreduce.Operation("sum", expression="x * x * x")
    compiled = torch.compile(lambda x: dynreduce.reduce(x, cube, 1), backend="aot_eager")
    with pytest.raises(ValueError, match="requires a gradient"):
        compiled(torch.ones(6, 40, requires_grad=True))


def test_a_compiled_function_may_reduce_a_numpy_array():
    compiled = torch.compile(lambda x: dynreduce.sum(x * 2, 1) + 1, backend="eager")
    for x in (counting(6, 40), -counting(6, 40)):
        np.testing.assert_array_equal(compiled(x), 2 * x.sum(1) + 1, strict=True)


@pytest.mark.parametrize(
    "call",
    [
        lambda plain, masked: dynreduce.sum(masked),
        lambda plain, masked: dynreduce.dot(plain, masked),
        lambda plain, masked: dynreduce.sum(plain, out=np.ma.zeros(())),
        lambda plain, masked: dynreduce.sum([1.0, 2.0], weights=plain),
        lambda plain, masked: dynreduce.sum(range(3)),
        lambda plain, masked: dynreduce.dot(2.0, plain),
        lambda plain, masked: dynreduce.sum(masked.data.view(np.recarray)),
        lambda plain, masked: dynreduce.sum(memoryview(b"ab")),
    ],
)
def test_a_compiled_function_may_take_every_way_into_numpy(call):
    torch.compiler.reset()
    arrays = np.array([3.0, 4]), np.ma.array([1.0, 2], mask=[0, 1])
    assert torch.compile(call, backend="eager")(*arrays) == call(*arrays)


def test_the_first_call_may_be_a_compiled_one():
    program = """
import dynreduce, torch
compiled = torch.compile(lambda x: dynreduce.sum(x, 1) + 1, fullgraph=True, backend="eager")
print(*compiled(torch.ones(6, 40)).tolist())
"""
    assert subprocess.check_output([sys.executable, "-c", program]).split() == [b"41.0"] * 6


def test_export_and_make_fx_record_the_operator():
    from torch.fx.experimental.proxy_tensor import make_fx

    class Sums(torch.nn.Module):
        def forward(self, x):
            return dynreduce.sum(x, 1)

    example, x = torch.zeros(6, 40), counting(6, 40)
    for traced in (torch.export.export(Sums(), (example,)).module(), make_fx(Sums())(example)):
        np.testing.assert_array_equal(traced(torch.from_numpy(x)), x.sum(1))


ABOVE = dynreduce.Operation(expression="x * k > t", parameters={"t": 0.5, "k": 2})


@pytest.mark.parametrize("op", ["sum", pytest.param(ABOVE, marks=pytest.mark.needs_compiler)])
def test_an_exported_program_is_saved_and_loaded(op, tmp_path):
    class Sums(torch.nn.Module):
        def forward(self, x):
            return dynreduce.reduce(x, op, 1), dynreduce.sum([x, x[:0]], each=True, empty=-1)

    x = torch.from_numpy(counting(6, 40))
    torch.export.save(torch.export.export(Sums(), (x * 0,)), tmp_path / "sums.pt2")
    torch.testing.assert_close(torch.export.load(tmp_path / "sums.pt2").module()(x), Sums()(x))


def test_a_tensor_of_no_axes_takes_the_axes_that_pytorch_gives_it(x):
    torch.compiler.reset()
    scalar = x[0, 0]
    compiled = torch.compile(dynreduce.mean, fullgraph=True, backend="aot_eager")
    for mean, axis in itertools.product((dynreduce.mean, compiled), (0, -1, (0,))):
        assert torch.equal(mean(scalar, axis, keepdims=True), scalar.mean(axis, keepdim=True))
    with pytest.raises(ValueError, match="axis 1 is out of range"):
        dynreduce.mean(scalar, 1)


@pytest.mark.needs_compiler
def test_the_operator_takes_types_of_8_bits(x):
    torch.compiler.reset()
    above = dynreduce.Operation("max", expression="x > 0", value_type=torch.uint8)
    compiled = torch.compile(
        lambda x: dynreduce.reduce(x, above, dtype=torch.int8), fullgraph=True, backend="eager"
    )
    assert torch.equal(compiled(x), x.new_ones((), dtype=torch.int8))
