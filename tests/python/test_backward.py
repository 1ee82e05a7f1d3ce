"""The backward functions beside PyTorch's derivatives in float64."""

import pytest
from transform_reference import normal

torch = pytest.importorskip("torch", reason="PyTorch is not installed")
_backward = pytest.importorskip("dynreduce._backward")


def tensor(device, *shape, seed):
    return torch.from_numpy(normal(*shape, seed=seed)).to(device)


def assert_close(result, expected, dtype=torch.float32):
    assert result.dtype == dtype
    torch.testing.assert_close(result, expected.to(dtype))


def test_softmax_backward_leaves_out_what_the_mask_does(device):
    x, grad = tensor(device, 5, 70, seed=0), tensor(device, 5, 70, seed=1)
    where = tensor(device, 5, 70, seed=2) > -1
    exact = x.double().requires_grad_()
    y = exact.masked_fill(~where, -torch.inf).softmax(1)
    y.backward(grad.double())
    grad[~where] = torch.nan
    assert_close(_backward.softmax_backward(grad, y.float(), 1, where=where), exact.grad)


def test_log_softmax_backward_can_replace_its_gradient(device):
    x, grad = tensor(device, 5, 70, seed=0), tensor(device, 5, 70, seed=1)
    exact = x.double().requires_grad_()
    y = exact.log_softmax(1)
    y.backward(grad.double())
    assert _backward.log_softmax_backward(grad, y.float(), -1, out=grad) is grad
    assert_close(grad, exact.grad)


@pytest.mark.parametrize(
    ("axes", "parameter", "centres", "channels_last"),
    [
        pytest.param((2, 3), (4, 16), True, False, id="layer"),
        pytest.param((2, 3), (4, 16), False, False, id="rms"),
        pytest.param((0, 2, 3), (16, 1, 1), True, True, id="batch"),
    ],
)
def test_norm_backward_gives_all_gradients(device, axes, parameter, centres, channels_last):
    layout = torch.channels_last if channels_last else torch.contiguous_format
    weight = tensor(device, *parameter, seed=2)
    # The second round repeats the remembered plan, on other tensors.
    for seed in (0, 10):
        x, grad = (
            tensor(device, 3, 16, 4, 16, seed=seed + i).contiguous(memory_format=layout)
            for i in range(2)
        )
        exact_x, exact_weight, bias = (
            each.double().requires_grad_() for each in (x, weight, weight)
        )
        mean = exact_x.mean(axes, keepdim=True) * centres
        rstd = ((exact_x - mean).square().mean(axes, keepdim=True) + 1e-5).rsqrt()
        ((exact_x - mean) * rstd * exact_weight + bias).backward(grad.double())
        dx, dweight, dbias = _backward.norm_backward(
            grad,
            x,
            axes,
            rstd=rstd.float(),
            mean=mean.float() if centres else None,
            weight=weight,
            weight_shape=parameter,
            bias_shape=parameter if centres else None,
        )
        assert dx.stride() == x.stride()
        assert_close(dx, exact_x.grad)
        assert_close(dweight, exact_weight.grad)
        if centres:
            assert_close(dbias, bias.grad)
        else:
            assert dbias is None


def test_an_empty_batch_gives_parameter_gradients_of_zero(device):
    x, statistic = torch.empty(0, 8, device=device), torch.empty(0, 1, device=device)
    dx, dweight, dbias = _backward.norm_backward(
        x, x, 1, rstd=statistic, mean=statistic, bias_shape=(8,), parameter_dtype=torch.float16
    )
    assert (dx.shape, dweight, dbias.dtype, dbias.tolist()) == (
        x.shape,
        None,
        torch.float16,
        [0] * 8,
    )
