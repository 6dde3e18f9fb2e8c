"""Arrays on the device, through the binding."""

from types import SimpleNamespace

import numpy as np
import pytest

from bench.binding import DeviceView, Model, Role, Tensors


def test_device_arrays_serve_as_parameters_and_as_inputs(gpu, build):
    path = build / "test" / "Inputs" / "classifier-sm_90.so"
    source, model = Model(build, path, seed=1), Model(build, path, blocks=2)
    weight = source.get_on_device(Role.PARAMETER, "out.weight")
    model.set_parameters({"out.weight": weight})
    on_host = source.get(Role.PARAMETER, "out.weight")
    np.testing.assert_array_equal(model.get(Role.PARAMETER, "out.weight"), on_host)

    labels = np.arange(3)
    expected = model.evaluate(Tensors({"x": on_host, "y": labels}))
    before = model.run_info().launches
    assert model.evaluate(Tensors({"x": weight, "y": labels})) == expected
    info = model.run_info()
    assert (info.launches, info.workers, info.clustered) == (before + 1, 2, True)


def test_a_strided_device_array_is_refused():
    fields = DeviceView(256, np.dtype("float32"), (3, 4)).__cuda_array_interface__
    Tensors({"x": SimpleNamespace(__cuda_array_interface__=fields | {"strides": (16, 4)})})
    with pytest.raises(ValueError, match="contiguous"):
        Tensors({"x": SimpleNamespace(__cuda_array_interface__=fields | {"strides": (4, 12)})})
