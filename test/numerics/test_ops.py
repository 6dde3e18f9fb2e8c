"""Each op's values and gradients are PyTorch's."""

import functools
import re
from pathlib import Path

import more_op_cases
import numpy as np
import op_cases
import pytest
import torch
from networks import OPTIMIZERS

from bench.binding import Role, Tensors

GROUPS = op_cases.GROUPS + more_op_cases.GROUPS
DTYPES = {"f32": torch.float32, "f64": torch.float64, "i64": torch.int64, "bool": torch.bool}
# No fixed axis has these sizes, so they show where a result has `rows` or `time`.
PROBES = {"rows": 23, "time": 29}


def operands(case):
    return list(dict.fromkeys(re.findall(r"%([a-z]+)", case.text)))


def weights_like(result):
    """The gradient that flows into a result: uneven, and exact in either width."""
    return ((torch.arange(result.numel()) * 5 % 11 + 3) / 8).reshape(result.shape).to(result.dtype)


def in_pytorch(case, inputs):
    """Gives the value, and the gradient for each float operand if the value is a float."""
    leaves = {name: inputs[name].clone() for name in operands(case)}
    floats = {name: x.requires_grad_() for name, x in leaves.items() if x.is_floating_point()}
    result = case.meaning(*leaves.values())
    if result.requires_grad:
        result.backward(weights_like(result))
    gradients = {
        name: torch.zeros_like(x) if x.grad is None else x.grad for name, x in floats.items()
    }
    return {"value": result.detach(), **(gradients if result.is_floating_point() else {})}


def spell(element, shape):
    return f"{element}[{', '.join(map(str, shape))}]" if shape else element


@functools.cache
def source(group, dtype):
    """A model whose output `N.value` is case N, and whose `N.x` is its gradient for `%x`."""
    lines, probes = [], {}
    for name, (element, shape) in group.inputs.items():
        element = dtype if element == "float" else element
        lines.append(f'%{name} = input "{name}" : {spell(element, shape)}')
        probes[name] = torch.ones([PROBES.get(n, n) for n in shape], dtype=DTYPES[element])
    symbols = {size: symbol for symbol, size in PROBES.items()}
    for n, case in enumerate(group.cases):
        for step, text in enumerate(case.text.split("; ")):
            result = f"%r{n}_{step}"
            lines.append(f"{result} = {text.replace('%_', f'%r{n}_{step - 1}')}")
        lines.append(f'output "{n}.value" {result}')
        gradients = in_pytorch(case, probes)
        value = gradients.pop("value")
        if gradients:
            element = "f32" if value.dtype == torch.float32 else "f64"
            shape = [symbols.get(size, size) for size in value.shape]
            lines.append(f'%c{n} = input "{n}.weights" : {spell(element, shape)}')
            lines.append(f"%l{n} = mul {result}, %c{n}")
        for name in gradients:
            lines += [f"%g{n}{name} = grad %l{n}, %{name}", f'output "{n}.{name}" %g{n}{name}']
    return "snn.model @ops {\n" + "\n".join(lines) + "\n}\n"


def with_floats(sample, dtype):
    tensors = {name: torch.as_tensor(x) for name, x in sample.items()}
    return {name: x.to(dtype) if x.is_floating_point() else x for name, x in tensors.items()}


@functools.cache
def in_pytorch_by_sample(group, dtype):
    """Gives each sample's inputs, and the results of every case."""
    inputs = {name: with_floats(sample, DTYPES[dtype]) for name, sample in group.samples.items()}
    return {name: (x, [in_pytorch(case, x) for case in group.cases]) for name, x in inputs.items()}


@pytest.fixture(scope="module")
def finished_runs():
    return {}


@pytest.fixture
def run_group(load, backend, finished_runs):
    """Gives, for each of a group's samples, its inputs, PyTorch's results and the model."""

    def run_sample(text, inputs, expected):
        weights = {
            f"{n}.weights": weights_like(results["value"])
            for n, results in enumerate(expected)
            if len(results) > 1
        }
        model = load(text)
        model.predict(Tensors(inputs | weights))
        return inputs, expected, model

    def run(group, dtype):
        key = group, dtype, backend.target, backend.order
        if key not in finished_runs:
            text, samples = source(group, dtype), in_pytorch_by_sample(group, dtype)
            finished_runs[key] = {name: run_sample(text, *x) for name, x in samples.items()}
        return finished_runs[key]

    return run


@pytest.mark.parametrize("dtype", ["f32", "f64"])
@pytest.mark.parametrize(
    ("group", "n"),
    [
        pytest.param(group, n, id=f"{group.name}: {case.text}")
        for group in GROUPS
        for n, case in enumerate(group.cases)
    ],
)
def test_value_and_gradients_match_pytorch(run_group, group, n, dtype):
    case, failures = group.cases[n], []
    for sample, (inputs, expected, model) in run_group(group, dtype).items():
        # Where PyTorch's f32 itself rounds badly or overflows, its f64 result is right too.
        precise = in_pytorch(case, with_floats(inputs, torch.float64))
        for name, result in expected[n].items():
            actual = model.get(Role.OUTPUT, f"{n}.{name}")
            assert actual.dtype == result.numpy().dtype
            try:
                (case.value if name == "value" else case.gradient).check(
                    actual,
                    result,
                    f"{sample}, {name}",
                    or_else=precise[name],
                    operands=[np.asarray(inputs[x]) for x in operands(case)],
                )
            except AssertionError as failure:
                failures.append(str(failure))
    if failures:
        pytest.fail("\n".join(failures), pytrace=False)


def test_every_op_has_a_case():
    here = Path(__file__).parent
    documented = re.findall(r"^### `(\w+)", (here.parents[1] / "docs/ops.md").read_text(), re.M)
    in_groups = {
        step.split()[0] for group in GROUPS for case in group.cases for step in case.text.split(";")
    }
    elsewhere = {
        "networks.py": f"input output linear {' '.join(OPTIMIZERS)}",
        "test_effects.py": "parameter buffer assign check arange extent "
        "adagrad adadelta adamax radam",
        "test_ode.py": "odeint",
        "test_random.py": "hyperparameter full dropout rand randn randn_like randint bernoulli "
        "categorical",
        "test_layers.py": "scan yield lstm gru rnn lstm_cell gru_cell rnn_cell conv conv_transpose "
        "max_pool avg_pool adaptive_max_pool adaptive_avg_pool batch_norm group_norm rms_norm",
    }
    assert set(documented) == in_groups | set(" ".join(elsewhere.values()).split())
