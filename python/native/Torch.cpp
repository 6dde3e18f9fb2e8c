#include "python/native/Torch.h"

#include <algorithm>
#include <array>
#include <string>

namespace smallnn::python {
namespace {

/// DLPackExchangeAPI, as of DLPack 1.2. Its functions return 0, or set a Python exception.
struct Exchange {
  uint32_t majorVersion;
  uint32_t minorVersion;
  const Exchange *previous;
  void *allocate;
  void *exportOwned;
  void *importOwned;
  int (*view)(PyObject *tensor, nb::dlpack::dltensor *result);
  int (*currentStream)(int32_t deviceType, int32_t deviceId, void **result);
};

/// These are never released, since they are needed until the interpreter has gone.
struct Imports {
  const Exchange *exchange;
  nb::handle tensorType, arrayType, valueTypes, error;
  nb::handle fromNumpy, plainCopy, incrementVersion, drawSeed;
  nb::handle requiresGrad, isLeaf, backwardHooks, accumulateHooks;
};
Imports imports;

bool isInstance(nb::handle object, nb::handle type) {
  return PyObject_TypeCheck(object.ptr(), reinterpret_cast<PyTypeObject *>(type.ptr()));
}

bool isSet(nb::handle tensor, nb::handle attribute) {
  return static_cast<bool>(nb::bool_(nb::getattr(tensor, attribute)));
}

} // namespace

bool View::isPlain(snn_dtype type) const {
  static constexpr std::array kTypes = {nb::dtype<float>(), nb::dtype<double>(),
                                        nb::dtype<int64_t>(), nb::dtype<bool>()};
  int64_t stride = 1;
  for (int32_t axis = ndim - 1; axis >= 0; stride *= shape[axis--])
    if (shape[axis] != 1 && strides[axis] != stride)
      return false;
  return dtype == kTypes[type] && reinterpret_cast<uintptr_t>(begin()) % (dtype.bits / 8) == 0;
}

std::optional<View> viewOf(nb::handle tensor) {
  if (View view; isTensor(tensor) && imports.exchange->view(tensor.ptr(), &view) == 0)
    return view;
  PyErr_Clear();
  return std::nullopt;
}

View requireView(nb::handle tensor) {
  const std::optional<View> view = viewOf(tensor);
  if (!view)
    refuse("only dense tensors that hold their values can be compiled");
  return *view;
}

Range::Range(const View &view) : begin(view.begin()) {
  int64_t last = 0;
  for (int32_t axis = 0; axis < view.ndim; ++axis)
    last += (view.shape[axis] - 1) * view.strides[axis];
  end = begin + (last + 1) * (view.dtype.bits / 8);
}

TensorKind::TensorKind(nb::handle tensor) : autograd(autogradOf(tensor)) {
  const View view = requireView(tensor);
  dtype = view.dtype;
  device = view.device;
  shape.assign(view.shape, view.shape + view.ndim);
}

TensorKind::Autograd TensorKind::autogradOf(nb::handle tensor) {
  if (!isSet(tensor, imports.requiresGrad))
    return Autograd::Off;
  return isSet(tensor, imports.isLeaf) ? Autograd::Leaf : Autograd::Result;
}

bool TensorKind::describes(nb::handle tensor, const View &view, int64_t rows) const {
  if (view.extents().size() != shape.size())
    return false;
  for (size_t axis = 0; axis < shape.size(); ++axis)
    if (shape[axis] != (axis == 0 && rows != 0 ? rows : view.shape[axis]))
      return false;
  return view.dtype == dtype && view.device.device_type == device.device_type &&
         view.device.device_id == device.device_id && autogradOf(tensor) == autograd;
}

bool isTensor(nb::handle object) { return isInstance(object, imports.tensorType); }
bool isNumpyArray(nb::handle object) { return isInstance(object, imports.arrayType); }

bool isSameValue(nb::handle a, nb::handle b) {
  return a.is(b) || (a.type().is(b.type()) && nb::isinstance(a, imports.valueTypes) && a.equal(b));
}

bool hasGradientHooks(nb::handle tensor) {
  return isSet(tensor, imports.backwardHooks) || isSet(tensor, imports.accumulateHooks);
}

nb::object fromNumpy(nb::handle array) { return imports.fromNumpy(array); }

nb::object plainCopy(nb::handle tensor, snn_dtype type) {
  return imports.plainCopy(tensor, static_cast<int>(type));
}

void markChanged(nb::handle tensors) { imports.incrementVersion(tensors); }

uint64_t drawSeed() {
  return *reinterpret_cast<uint64_t *>(requireView(imports.drawSeed()).begin());
}

void *currentStream(int32_t gpu) {
  void *stream = nullptr;
  if (imports.exchange->currentStream(nb::device::cuda::value, gpu, &stream) != 0)
    nb::raise_python_error();
  return stream;
}

void refuse(const std::string &message) {
  // A message that was cut short may end inside a character.
  PyErr_SetObject(imports.error.ptr(),
                  nb::steal(PyUnicode_DecodeUTF8(message.data(), message.size(), "replace")).ptr());
  nb::raise_python_error();
}

void importTorch() {
  const auto find = [](const char *module, const char *name) {
    return nb::getattr(nb::module_::import_(module), name).release();
  };
  const nb::object table = find("torch._C", "_dlpack_exchange_api")();
  imports = {
      .exchange = static_cast<const Exchange *>(nb::cast<nb::capsule>(table).data()),
      .tensorType = find("torch", "Tensor"),
      .arrayType = find("numpy", "ndarray"),
      .valueTypes = find("smallnn.tensors", "VALUE_TYPES"),
      .error = find("smallnn.errors", "Error"),
      .fromNumpy = find("smallnn.tensors", "from_numpy"),
      .plainCopy = find("smallnn.tensors", "plain_copy"),
      .incrementVersion = find("torch._C", "_increment_version"),
      .drawSeed = find("smallnn.tensors", "draw_seed"),
      .requiresGrad = PyUnicode_InternFromString("requires_grad"),
      .isLeaf = PyUnicode_InternFromString("is_leaf"),
      .backwardHooks = PyUnicode_InternFromString("_backward_hooks"),
      .accumulateHooks = PyUnicode_InternFromString("_post_accumulate_grad_hooks"),
  };
  if (imports.exchange->majorVersion != 1 || !imports.exchange->view)
    throw nb::import_error("this PyTorch has a version of DLPack that smallnn does not know");
}

} // namespace smallnn::python
