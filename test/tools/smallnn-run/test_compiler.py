"""What smallnn-run does with the compiler."""

from pathlib import Path

import numpy as np
import pytest


def test_source_trains_to_the_same_bits_as_its_compiled_file(smallnn_run, data, classifier_source):
    compiled, *inputs = data.arguments
    smallnn_run.succeeds(compiled, *inputs, "--epochs=2", "--save=compiled")
    smallnn_run.succeeds(classifier_source, *inputs, "--epochs=2", "--save=source")
    assert Path("source").read_bytes() == Path("compiled").read_bytes()


def test_a_malformed_model_gets_the_compilers_message(smallnn_run, classifier_source):
    Path("bad.mlir").write_text(classifier_source.read_text().replace("%logits, %y", "%logits, %z"))
    error = smallnn_run.fails("bad.mlir")
    assert error.startswith("bad.mlir:7:")
    assert error.endswith("\nsmallnn-run: error: bad.mlir: does not compile\n")


@pytest.mark.parametrize("given", [True, False], ids=["given data", "random data"])
def test_gradients_are_checked(smallnn_run, data, given):
    arguments = data.arguments if given else data.arguments[:1]
    table = smallnn_run.succeeds(*arguments, "--check-gradients", "--batch-size=7")
    assert "out.weight" in table
    assert "out.bias" in table


def test_an_output_without_rows_covers_all_the_rows(smallnn_run):
    Path("sum.mlir").write_text("""snn.model @sum {
      %x = input "x" : f64[rows, 1]
      %total = sum %x
      output "total" %total
      output "same" %x
    }""")
    np.save("x.npy", np.arange(200))
    smallnn_run.succeeds("sum.mlir", "--input=x=x.npy", "--predict=total=t", "--predict=same=s")
    assert np.load("t") == 19900
    np.testing.assert_array_equal(np.load("s"), np.arange(200.0)[:, None], strict=True)
