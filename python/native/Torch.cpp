#include "python/native/Torch.h"

#include "runtime/Support/Tensor.h"

#include <array>
#include <memory>
#include <numeric>
#include <string>
#include <utility>

#include <dlfcn.h>

namespace smallnn::python {
namespace {

/// How PyTorch's Python object for a tensor begins. Reading it saves a call's guards half their
/// time. `importTorch` checks it, and if it is wrong the attributes are used instead.
struct TensorObject {
  PyObject head;
  void *implementation;
  PyObject *backwardHooks;
  PyObject *accumulateHooks;
};

/// Of torch/csrc/inductor/aoti_torch/c/shim.h. A handle points to a pointer to the tensor's
/// implementation, and 0 is success.
template <typename T>
using Getter = int32_t (*)(void *const *handle, T *result);

struct Shim {
  Getter<int32_t> layout, dtype, deviceType, deviceIndex;
  Getter<int64_t> rank;
  Getter<const int64_t *> sizes, strides;
  Getter<std::byte *> data;
  size_t (*elementBytes)(int32_t dtype);
  int32_t (*empty)(int64_t rank, const int64_t *sizes, const int64_t *strides, int32_t dtype,
                   int32_t deviceType, int32_t deviceIndex, void **handle);
  int32_t (*destroy)(void *handle);
  /// From PyTorch 2.14 on. Before that, the C++ function `wrap` does the same.
  int32_t (*toPython)(void *handle, void *type, PyObject **result);
  PyObject *(*wrap)(void *handle);
  /// C++ functions, which are not stable and so may be null. They are far faster than Python's.
  bool (*requiresGrad)(const void *implementation);
  bool (*isNegated)(void *const *handle);
  void (*bumpVersion)(void *const *handle);
  int32_t strided, cuda;
  /// In the order of snn_dtype.
  std::array<int32_t, 4> dtypes;
};
Shim shim;

/// These are never released, since they are needed until the interpreter has gone.
struct Imports {
  nb::handle tensorType, parameterType, arrayType, valueTypes, error;
  nb::handle fromNumpy, plainCopy, incrementVersion, drawSeed, currentStream;
  bool knowsTensorObjects;
};
Imports imports;

bool isInstance(nb::handle object, nb::handle type) {
  return PyObject_TypeCheck(object.ptr(), reinterpret_cast<PyTypeObject *>(type.ptr()));
}

const TensorObject &peek(nb::handle tensor) {
  return *reinterpret_cast<const TensorObject *>(tensor.ptr());
}

void *askForImplementation(nb::handle tensor) {
  return PyLong_AsVoidPtr(nb::getattr(tensor, "_cdata").ptr());
}

void *implementationOf(nb::handle tensor) {
  return imports.knowsTensorObjects ? peek(tensor).implementation : askForImplementation(tensor);
}

bool isTensorObject(nb::handle probe) {
  return std::cmp_greater_equal(Py_TYPE(probe.ptr())->tp_basicsize, sizeof(TensorObject)) &&
         peek(probe).implementation == askForImplementation(probe) &&
         peek(probe).backwardHooks == nb::getattr(probe, "_backward_hooks").ptr() &&
         peek(probe).accumulateHooks == nb::getattr(probe, "_post_accumulate_grad_hooks").ptr();
}

Shim findShim() {
  // The extension module's handle also searches the libraries that it needs.
  const nb::str path = nb::module_::import_("torch._C").attr("__file__");
  void *library = dlopen(path.c_str(), RTLD_NOW | RTLD_NOLOAD);
  const auto lookUp = [&]<typename Function>(Function &function, const std::string &symbol) {
    function = reinterpret_cast<Function>(dlsym(library, symbol.c_str()));
    return function != nullptr;
  };
  const auto find = [&](auto &function, const std::string &name) {
    if (!lookUp(function, "aoti_torch_" + name))
      throw nb::import_error(("this PyTorch has no function aoti_torch_" + name).c_str());
  };
  const auto constant = [&](const std::string &name) {
    int32_t (*function)() = nullptr;
    find(function, name);
    return function();
  };
  Shim found{.strided = constant("layout_strided"),
             .cuda = constant("device_type_cuda"),
             .dtypes = {constant("dtype_float32"), constant("dtype_float64"),
                        constant("dtype_int64"), constant("dtype_bool")}};
  find(found.layout, "get_layout");
  find(found.dtype, "get_dtype");
  find(found.deviceType, "get_device_type");
  find(found.deviceIndex, "get_device_index");
  find(found.rank, "get_dim");
  find(found.sizes, "get_sizes");
  find(found.strides, "get_strides");
  find(found.data, "get_data_ptr");
  find(found.elementBytes, "dtype_element_size");
  find(found.empty, "empty_strided");
  find(found.destroy, "delete_tensor_object");
  if (!lookUp(found.toPython, "torch_tensor_to_pyobject") &&
      !lookUp(found.wrap, "_Z16THPVariable_WrapRKN2at10TensorBaseE"))
    throw nb::import_error("this PyTorch has no function torch_tensor_to_pyobject");
  lookUp(found.requiresGrad, "_ZNK3c1010TensorImpl13requires_gradEv");
  lookUp(found.isNegated, "_ZN2at6native6is_negERKNS_6TensorE");
  lookUp(found.bumpVersion, "_ZN5torch8autograd4impl12bump_versionERKN2at6TensorE");
  return found;
}

bool needsGradient(nb::handle tensor) {
  return shim.requiresGrad ? shim.requiresGrad(implementationOf(tensor))
                           : nb::cast<bool>(tensor.attr("requires_grad"));
}

} // namespace

bool View::isPlain(snn_dtype type) const {
  int64_t stride = 1;
  for (size_t axis = shape.size(); axis-- > 0; stride *= shape[axis])
    if (shape[axis] != 1 && strides[axis] != stride)
      return false;
  return dtype == shim.dtypes[type] && !isNegated &&
         (reinterpret_cast<uintptr_t>(data) & (runtime::elementBytes(type) - 1)) == 0;
}

bool View::isOnCuda() const { return deviceType == shim.cuda; }

std::optional<View> viewOf(nb::handle tensor) {
  if (!isTensor(tensor))
    return std::nullopt;
  void *const implementation = implementationOf(tensor);
  const auto get = [&](auto getter, auto &result) { return getter(&implementation, &result) == 0; };
  View view;
  int32_t layout = 0;
  int64_t rank = 0;
  const int64_t *sizes = nullptr;
  if (!(get(shim.layout, layout) && layout == shim.strided && get(shim.rank, rank) &&
        get(shim.sizes, sizes) && get(shim.strides, view.strides) && get(shim.data, view.data) &&
        get(shim.dtype, view.dtype) && get(shim.deviceType, view.deviceType)))
    return std::nullopt;
  view.shape = {sizes, static_cast<size_t>(rank)};
  view.isNegated =
      shim.isNegated ? shim.isNegated(&implementation) : nb::cast<bool>(tensor.attr("is_neg")());
  view.deviceIndex = -1;
  if (view.isOnCuda())
    get(shim.deviceIndex, view.deviceIndex);
  return view;
}

View requireView(nb::handle tensor) {
  const std::optional<View> view = viewOf(tensor);
  if (!view)
    refuse("only dense tensors that hold their values can be compiled");
  return *view;
}

Range::Range(const View &view) : begin(view.data) {
  int64_t last = 0;
  for (size_t axis = 0; axis < view.shape.size(); ++axis)
    last += (view.shape[axis] - 1) * view.strides[axis];
  end = begin + (last + 1) * shim.elementBytes(view.dtype);
}

TensorKind::TensorKind(nb::handle tensor)
    : recorded(requireView(tensor)), shape(recorded.shape.begin(), recorded.shape.end()),
      strides(shape.size()), requiresGrad(needsGradient(tensor)) {
  std::exclusive_scan(shape.rbegin(), shape.rend(), strides.rbegin(), int64_t{1},
                      std::multiplies());
}

bool TensorKind::describes(nb::handle tensor, const View &view, int64_t rows) const {
  if (view.shape.size() != shape.size())
    return false;
  for (size_t axis = 0; axis < shape.size(); ++axis)
    if (shape[axis] != (axis == 0 && rows != 0 ? rows : view.shape[axis]))
      return false;
  return view.dtype == recorded.dtype && view.deviceType == recorded.deviceType &&
         view.deviceIndex == recorded.deviceIndex && needsGradient(tensor) == requiresGrad;
}

nb::object TensorKind::allocate() const {
  void *handle = nullptr;
  if (shim.empty(std::ssize(shape), shape.data(), strides.data(), recorded.dtype,
                 recorded.deviceType, recorded.deviceIndex, &handle) != 0)
    refuse("out of memory for a result");
  const std::unique_ptr<void, decltype(shim.destroy)> owner(handle, shim.destroy);
  PyObject *tensor = nullptr;
  if (shim.toPython)
    shim.toPython(handle, nullptr, &tensor);
  else
    tensor = shim.wrap(handle);
  if (!tensor)
    throw std::bad_alloc();
  return nb::steal(tensor);
}

StateTensor::StateTensor(nb::handle tensor)
    : tensor(tensor), alias(tensor.attr("detach")()), recorded(requireView(alias)) {}

bool StateTensor::hasMoved() const {
  void *const implementation = implementationOf(tensor);
  std::byte *data = nullptr;
  return shim.data(&implementation, &data) != 0 || data != recorded.data;
}

bool isTensor(nb::handle object) {
  return object.type().is(imports.parameterType) || isInstance(object, imports.tensorType);
}
bool isNumpyArray(nb::handle object) { return isInstance(object, imports.arrayType); }

bool isEqualValue(nb::handle a, nb::handle b) {
  return a.type().is(b.type()) && nb::isinstance(a, imports.valueTypes) && a.equal(b);
}

bool hasGradientHooks(nb::handle tensor) {
  if (imports.knowsTensorObjects && !peek(tensor).backwardHooks && !peek(tensor).accumulateHooks)
    return false;
  return nb::bool_(nb::getattr(tensor, "_backward_hooks")) ||
         nb::bool_(nb::getattr(tensor, "_post_accumulate_grad_hooks"));
}

nb::object fromNumpy(nb::handle array) { return imports.fromNumpy(array); }

nb::object plainCopy(nb::handle tensor, snn_dtype type) {
  return imports.plainCopy(tensor, static_cast<int>(type));
}

void markChanged(nb::handle tensor) {
  // The C++ function throws for an inference tensor, which a buffer may be.
  if (void *const implementation = implementationOf(tensor);
      shim.bumpVersion && needsGradient(tensor))
    shim.bumpVersion(&implementation);
  else
    imports.incrementVersion(nb::make_tuple(tensor));
}

uint64_t drawSeed() { return *reinterpret_cast<uint64_t *>(requireView(imports.drawSeed()).data); }

void *currentStream(int32_t gpu) { return PyLong_AsVoidPtr(imports.currentStream(gpu).ptr()); }

void refuse(const std::string &message) {
  if (PyErr_Occurred())
    nb::raise_python_error();
  // A message that was cut short may end inside a character.
  PyErr_SetObject(imports.error.ptr(),
                  nb::steal(PyUnicode_DecodeUTF8(message.data(), message.size(), "replace")).ptr());
  nb::raise_python_error();
}

void importTorch() {
  const auto find = [](const char *module, const char *name) {
    return nb::getattr(nb::module_::import_(module), name).release();
  };
  imports = {
      .tensorType = find("torch", "Tensor"),
      .parameterType = find("torch.nn", "Parameter"),
      .arrayType = find("numpy", "ndarray"),
      .valueTypes = find("smallnn.tensors", "VALUE_TYPES"),
      .error = find("smallnn.errors", "Error"),
      .fromNumpy = find("smallnn.tensors", "from_numpy"),
      .plainCopy = find("smallnn.tensors", "plain_copy"),
      .incrementVersion = find("torch._C", "_increment_version"),
      .drawSeed = find("smallnn.tensors", "draw_seed"),
      .currentStream = find("smallnn.tensors", "current_stream"),
      .knowsTensorObjects = isTensorObject(find("smallnn.tensors", "with_hooks")()),
  };
  shim = findShim();
}

} // namespace smallnn::python
