"""smallnnc --weights and --entries."""

from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import save_file

from bench.binding import Entry, Model, Role, Tensors

FORWARD = """snn.model @forward {
  %x = input "x" : f32[rows, 4]
  %y = linear "out" %x, features = 3
  output "logits" %y
}"""
WEIGHTS = {
    "out.weight": np.arange(12, dtype=np.float16).reshape(3, 4),
    "out.bias": np.array([1, -2, 0.5], np.float32),
}
X = np.linspace(-1, 1, 80, dtype=np.float32).reshape(20, 4)


@pytest.mark.parametrize("is_trained", [False, True])
def test_weights_become_constants_or_first_values(tool, build, classifier_source, is_trained):
    smallnnc = tool("smallnnc")
    save_file(WEIGHTS, "w.safetensors")
    text = classifier_source.read_text() if is_trained else FORWARD
    smallnnc.succeeds("-", "--weights=w.safetensors", "--verify", "-o", "step.so", input=text)
    model = Model(build, Path("step.so"))
    assert len(model.describe().slots_of(Role.PARAMETER)) == (2 if is_trained else 0)
    for rows in (1, 20):
        model.predict(Tensors({"x": X[:rows]}))
        expected = X[:rows] @ WEIGHTS["out.weight"].T + WEIGHTS["out.bias"]
        np.testing.assert_allclose(model.get(Role.OUTPUT, "logits"), expected, atol=1e-5)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"out.bias": None}, "the weights have no tensor 'out.bias'"),
        ({"extra": X}, "the weights have a tensor 'extra', which the model does not"),
        ({"out.bias": X}, "the shape [20, 4] in the weights, but [3] in the model"),
        ({"out.bias": np.arange(3)}, "of another kind in the weights"),
    ],
)
def test_weights_for_another_model_are_refused(tool, changes, message):
    smallnnc = tool("smallnnc")
    save_file({k: v for k, v in (WEIGHTS | changes).items() if v is not None}, "w.safetensors")
    assert message in smallnnc.fails("-", "--weights=w.safetensors", "-o", "a.so", input=FORWARD)


def test_a_file_that_is_not_weights_is_refused(tool, classifier_source):
    message = tool("smallnnc").fails(
        classifier_source, f"--weights={classifier_source}", "--report"
    )
    assert f"error: {classifier_source}: " in message


def test_only_the_entries_that_are_asked_for_are_compiled(tool, build, classifier_source):
    smallnnc = tool("smallnnc")
    smallnnc.succeeds(classifier_source, "--entries=evaluate,predict", "-o", "step.so")
    model = Model(build, Path("step.so"))
    assert {each.entry for each in model.describe().schedules} == {Entry.EVALUATE, Entry.PREDICT}
    loss = model.evaluate(Tensors({"x": X, "y": np.zeros(20, np.int64)}))
    assert loss == pytest.approx(np.log(3))
    assert "none of the entries" in smallnnc.fails(
        "-", "--entries=train", "--report", input=FORWARD
    )
