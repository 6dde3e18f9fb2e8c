"""Functions as models of their own."""

import subprocess

import numpy as np
import pytest
import torch
from twins import Twins, assert_close, network, points

import smallnn
from bench.binding import Model, Role, Tensors

PROGRAM = r"""
#include "policy.h"
#include <stdio.h>

int main(void) {
  static _Alignas(SNN_WORKSPACE_ALIGNMENT) char workspace[1 << 16];
  float x[4] = {1, 2, 3, 4}, y[3];
  void *slots[STEP_SLOT_COUNT] = {0};
  for (int i = 0; i < STEP_SLOT_COUNT; ++i) {
    const int role = step_artifact.slots[i].role;
    slots[i] = role == SNN_ROLE_INPUT ? x : role == SNN_ROLE_OUTPUT ? y : NULL;
  }
  snn_call call = {.slots = slots, .workspace = workspace,
                   .end = 1, .batch_rows = 1, .data_rows = 1};
  if (snn_artifact_run(&step_artifact, SNN_ENTRY_PREDICT, &call, sizeof workspace))
    return 1;
  printf("%.9g %.9g %.9g", y[0], y[1], y[2]);
}
"""


def test_a_c_program_predicts_with_nothing_but_a_workspace(tmp_path):
    model, library = network(), tmp_path / "policy.so"
    smallnn.compile(model).export(library, points(5)[0])
    (tmp_path / "main.c").write_text(PROGRAM)
    subprocess.run(["clang-22", "main.c", library, "-o", "main"], cwd=tmp_path, check=True)
    printed = subprocess.check_output([tmp_path / "main"]).split()
    assert_close(torch.tensor([*map(float, printed)]), model(torch.tensor([1.0, 2, 3, 4])))


def test_an_exported_step_trains_from_the_present_weights_at_any_batch_size(build, tmp_path):
    twins = Twins()
    twins.step.export(tmp_path / "step.so", *points(6))
    assert not twins.ours.optimizer.state
    model = Model(build, tmp_path / "step.so")
    names = [slot.name for slot in model.describe().slots_of(Role.INPUT)]
    for rows in (9, 40):
        batch = Tensors(dict(zip(names, map(np.asarray, points(rows)), strict=True)))
        assert_close(model.step(batch), twins.eager_step(*points(rows)).item())


def test_a_size_that_the_text_depends_on_is_fixed():
    x = points(6)[0]
    assert "rows" in smallnn.compile(lambda x: x.sin()).mlir(x)
    assert "rows" not in smallnn.compile(lambda x: x.sin() if len(x) < 8 else x.cos()).mlir(x)


def test_the_text_and_the_report_describe_the_step():
    step = Twins().step
    assert "lr = 0.01" in step.mlir(*points(6))
    assert "6 rows" in step.report(*points(6))


def test_a_path_that_cannot_be_written_is_an_error(tmp_path):
    with pytest.raises(smallnn.Error, match="cannot write"):
        smallnn.compile(torch.sin).export(tmp_path / "absent" / "sin.so", points(2)[0])
