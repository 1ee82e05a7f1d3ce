"""ONNX's own node tests for the Reduce operators, ArgMax and ArgMin."""

import importlib
import pkgutil

import numpy as np
import pytest
from onnx.backend.test.case import node as node_tests
from onnx.helper import get_attribute_value

OPERATIONS = {
    "ArgMax": "argmax",
    "ArgMin": "argmin",
    "ReduceL1": "norm1",
    "ReduceL2": "norm2",
    "ReduceLogSum": "logsum",
    "ReduceLogSumExp": "logsumexp",
    "ReduceMax": "max",
    "ReduceMean": "mean",
    "ReduceMin": "min",
    "ReduceProd": "prod",
    "ReduceSum": "sum",
    "ReduceSumSquare": "sumsq",
}


def collect_cases():
    # Importing a module registers its cases. collect_testcases() would import every operator's.
    with np.errstate(divide="ignore"):
        for module in pkgutil.iter_modules(node_tests.__path__):
            if module.name.startswith(("reduce", "argm")):
                importlib.import_module(f"{node_tests.__name__}.{module.name}")
    # An "expanded" case is the same data with the operator rewritten as a graph of others.
    return {case.name: case for case in node_tests._NodeTestCases if "_expanded" not in case.name}


CASES = collect_cases()


def test_every_operator_has_cases():
    assert {case.model.graph.node[0].op_type for case in CASES.values()} == set(OPERATIONS)


@pytest.mark.parametrize("name", sorted(CASES))
def test_node(driver, name):
    case = CASES[name]
    [node] = case.model.graph.node
    [(inputs, [expected])] = case.data_sets
    attributes = {attribute.name: get_attribute_value(attribute) for attribute in node.attribute}
    data = inputs[0]
    if node.op_type.startswith("Arg"):
        axes = [attributes.get("axis", 0)]
    else:
        axes = list(inputs[1] if len(inputs) > 1 else attributes.get("axes", []))
        if not axes and not attributes.get("noop_with_empty_axes"):
            axes = list(range(data.ndim))

    line = f"-O {OPERATIONS[node.op_type]} -R {','.join(map(str, axes)) or 'none'}"
    if attributes.get("select_last_index"):
        line += " --ties last"
    result = driver.reduce(data, line)

    if attributes.get("keepdims", 1):
        result = np.expand_dims(result, tuple(axes))
    assert (result.shape, result.dtype) == (expected.shape, expected.dtype)
    np.testing.assert_allclose(result, expected, case.rtol, case.atol)
