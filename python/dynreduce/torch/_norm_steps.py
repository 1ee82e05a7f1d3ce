"""What all norm layers share. They differ in the axes of their statistics and their parameters."""

from collections.abc import Sequence
from typing import NamedTuple

from ._array import Array, DeclinedError
from ._script import Script, Term, elementwise


def arithmetic_of(*arrays: Array | None) -> str:
    return "f64" if any(each is not None and each.type == "f64" for each in arrays) else "f32"


class Norm(NamedTuple):
    script: Script
    x: Array
    # Those that are reduced.
    axes: tuple[int, ...]
    # Those along which the weight and the bias lie.
    parameter_axes: tuple[int, ...]

    def parameter(self, array: Array | None) -> Array | None:
        return None if array is None else array.along(self.x, self.parameter_axes)

    def statistic(self, array: Array | None) -> Array | None:
        return None if array is None else array.along(self.x, self.x.axes_besides(self.axes))

    def forward(
        self,
        function: str,
        weight: Array | None,
        bias: Array | None,
        eps: float,
        y: Array,
        statistics: Sequence[Array | None],
    ) -> list[Array]:
        """Gives the function's statistics in the type of the arithmetic, also those that are None.

        PyTorch keeps some in the type of x, and those take a further small step.
        """
        if eps < 0:
            raise DeclinedError("a negative eps")
        # PyTorch's kernels differ in the statistics that they give to nothing.
        if self.x.size_along(self.axes) == 0:
            raise DeclinedError("empty input")
        dtype = arithmetic_of(self.x, weight, bias)
        shape = (self.x.size_along(self.x.axes_besides(self.axes)),)
        exact = [
            wanted.reshaped(shape)
            if wanted is not None and wanted.type == dtype and wanted.is_packed()
            else self.script.temporary(dtype, shape)
            for wanted in statistics
        ]
        inputs = {"weight": self.parameter(weight), "bias": self.parameter(bias)}
        self.script.transform(function, self.x, self.axes, y, inputs, exact, eps)
        for own, wanted in zip(exact, statistics, strict=True):
            if wanted is not None and wanted.slot != own.slot:
                self.script.assign(own, [elementwise(wanted)])
        return exact

    def backward(
        self,
        grad: Array,
        mean: Array | None,
        rstd: Array,
        weight: Array | None,
        dx: Array | None,
        dweight: Array | None,
        dbias: Array | None = None,
    ) -> None:
        """Without a mean it is the RMS norm's."""
        if dx is None:
            self.parameter_gradients(grad, mean, rstd, dweight, dbias)
            return
        if dweight is not None and dbias is not None and dweight.type != dbias.type:
            raise DeclinedError("a weight and a bias of different types")
        inputs = {
            "x": self.x,
            "mean": self.statistic(mean),
            "rstd": self.statistic(rstd),
            "weight": self.parameter(weight),
        }
        gradients = self.parameter(dweight), self.parameter(dbias)
        if not all(each is None or each.is_packed() for each in gradients):
            raise DeclinedError("a weight whose gradient is not contiguous")
        function = "rms_norm_backward" if mean is None else "layer_norm_backward"
        grad = grad.reshaped(self.x.shape)
        self.script.transform(function, grad, self.axes, dx, inputs, gradients=gradients)

    def parameter_gradients(
        self,
        grad: Array,
        mean: Array | None,
        rstd: Array,
        dweight: Array | None,
        dbias: Array | None,
    ) -> None:
        grad, axes = grad.reshaped(self.x.shape), self.x.axes_besides(self.parameter_axes)
        if dweight is None:
            self.script.reduce(grad, axes, [] if dbias is None else [Term("sum", dbias)])
            return
        centred = "input" if mean is None else "(input - mean)"
        terms = [Term("sum", dweight, expression=f"x * ({centred} * rstd)")]
        if dbias is not None:
            terms.append(Term("sum", dbias, expression="x"))
        inputs = {"input": self.x, "mean": self.statistic(mean), "rstd": self.statistic(rstd)}
        self.script.reduce(grad, axes, terms, inputs)
