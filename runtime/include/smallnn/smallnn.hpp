// The C API with ownership, for C++20. smallnn.h documents each call. Errors are returned, so this
// works with and without exceptions.
#ifndef SMALLNN_SMALLNN_HPP
#define SMALLNN_SMALLNN_HPP

#include "smallnn/auto.h"
#include "smallnn/ensemble.h"
#include "smallnn/smallnn.h"

#include <initializer_list>
#include <memory>
#include <span>
#include <string>
#include <utility>
#include <variant>

namespace smallnn {

struct Error {
  snn_status status;
  std::string message;
  int64_t row = -1;
  double value = 0;
};

/// A value or an error. Test it before taking either.
template <typename T = std::monostate>
class [[nodiscard]] Result {
public:
  Result(T value) : contents(std::move(value)) {}
  Result(Error error) : contents(std::move(error)) {}

  explicit operator bool() const { return contents.index() == 0; }
  T &operator*() & { return std::get<T>(contents); }
  T operator*() && { return std::get<T>(std::move(contents)); }
  T *operator->() { return &std::get<T>(contents); }
  [[nodiscard]] const Error &error() const { return std::get<Error>(contents); }

private:
  std::variant<T, Error> contents;
};

constexpr snn_dtype dtypeOf(const float *) { return SNN_F32; }
constexpr snn_dtype dtypeOf(const double *) { return SNN_F64; }
constexpr snn_dtype dtypeOf(const int64_t *) { return SNN_I64; }
constexpr snn_dtype dtypeOf(const bool *) { return SNN_BOOL; }

/// A view of `data`, as in `tensor("x", pixels.data(), rows, 784)`.
template <typename T, typename... Extents>
snn_tensor tensor(const char *name, const T *data, Extents... shape) {
  static_assert(sizeof...(shape) <= SNN_MAX_RANK);
  return {name, data, dtypeOf(data), sizeof...(shape), {static_cast<int64_t>(shape)...}};
}

/// An argument that takes a braced list or a container of tensors.
struct Tensors : std::span<const snn_tensor> {
  using span::span;
  Tensors(std::initializer_list<snn_tensor> list) : span(list.begin(), list.size()) {}
};

class Model {
public:
  /// Takes ownership of `handle`.
  explicit Model(snn_model *handle) : owner(handle, snn_model_destroy) {}

  static Result<Model> load(const char *path, const snn_model_options &options = {}) {
    return adopt(query<snn_model *>(snn_model_load, path, &options));
  }
  static Result<Model> loadBytes(std::span<const std::byte> bytes,
                                 const snn_model_options &options = {}) {
    return adopt(query<snn_model *>(snn_model_load_bytes, bytes.data(), bytes.size(), &options));
  }

  [[nodiscard]] Result<Model> spawn(const snn_model_options &options = {}) const {
    return adopt(query<snn_model *>(snn_model_spawn, handle(), &options));
  }

  [[nodiscard]] snn_model *handle() const { return owner.get(); }
  [[nodiscard]] const snn_artifact &describe() const { return *snn_model_describe(handle()); }
  [[nodiscard]] std::span<const snn_slot> slots() const {
    return {describe().slots, static_cast<size_t>(describe().slot_count)};
  }
  [[nodiscard]] snn_progress progress() const { return snn_model_progress(handle()); }
  [[nodiscard]] snn_run_info runInfo() const { return snn_model_run_info(handle()); }

  Result<> makeAuto(const snn_auto_hooks &hooks = {}) {
    return command(snn_model_make_auto, handle(), &hooks);
  }
  Result<> choose(snn_entry entry, Tensors inputs, int64_t batchRows = 0, int64_t epochs = 1) {
    return command(snn_model_choose, handle(), entry, inputs.data(), inputs.size(), batchRows,
                   epochs);
  }
  [[nodiscard]] const snn_choice *choice(size_t index = 0) const {
    return snn_model_choice(handle(), index);
  }

  Result<> setStream(void *stream) { return command(snn_model_set_stream, handle(), stream); }
  Result<> setProgress(const snn_progress &progress) {
    return command(snn_model_set_progress, handle(), &progress);
  }
  Result<> initialize(uint64_t seed) { return command(snn_model_initialize, handle(), seed); }
  Result<double> step(Tensors inputs) {
    return query<double>(snn_model_step, handle(), inputs.data(), inputs.size());
  }
  /// A step that gives no loss, so that CUDA need not wait for it.
  Result<> queueStep(Tensors inputs) {
    return command(snn_model_step, handle(), inputs.data(), inputs.size(), nullptr);
  }
  Result<double> gradients(Tensors inputs) {
    return query<double>(snn_model_gradients, handle(), inputs.data(), inputs.size());
  }
  Result<> queueGradients(Tensors inputs) {
    return command(snn_model_gradients, handle(), inputs.data(), inputs.size(), nullptr);
  }
  Result<double> evaluate(Tensors inputs, int64_t batchRows = 0) {
    return query<double>(snn_model_evaluate, handle(), inputs.data(), inputs.size(), batchRows);
  }
  Result<> predict(Tensors inputs, int64_t batchRows = 0) {
    return command(snn_model_predict, handle(), inputs.data(), inputs.size(), batchRows);
  }
  Result<> upload(std::span<snn_tensor> inputs) {
    return command(snn_model_upload, handle(), inputs.data(), inputs.size());
  }
  Result<> fit(Tensors inputs, const snn_fit_options &options) {
    return command(snn_model_fit, handle(), inputs.data(), inputs.size(), &options);
  }
  /// `onProgress` takes a `const snn_progress &`, returns whether to go on, and must not throw.
  template <typename Callback>
  Result<> fit(Tensors inputs, snn_fit_options options, Callback onProgress) {
    options.context = &onProgress;
    options.on_progress = [](const snn_progress *progress, void *context) noexcept -> bool {
      return (*static_cast<Callback *>(context))(*progress);
    };
    return fit(inputs, options);
  }

  Result<snn_tensor> get(snn_role role, const char *name) const {
    return query<snn_tensor>(snn_model_get, handle(), role, name);
  }
  Result<snn_tensor> getOnDevice(snn_role role, const char *name) const {
    return query<snn_tensor>(snn_model_get_on_device, handle(), role, name);
  }
  Result<> set(snn_role role, const snn_tensor &values) {
    return command(snn_model_set, handle(), role, &values);
  }
  Result<> bind(snn_role role, const snn_tensor &array) {
    return command(snn_model_bind, handle(), role, &array);
  }
  Result<double> hyperparameter(const char *name) const {
    return query<double>(snn_model_get_hyperparameter, handle(), name);
  }
  Result<> setHyperparameter(const char *name, double value) {
    return command(snn_model_set_hyperparameter, handle(), name, value);
  }

  Result<> save(const char *path, snn_contents contents = SNN_CHECKPOINT) const {
    return command(snn_model_save, handle(), path, contents);
  }
  Result<> restore(const char *path, snn_contents contents = SNN_CHECKPOINT) {
    return command(snn_model_restore, handle(), path, contents);
  }

private:
  friend Result<> fitEnsemble(std::span<snn_member> members, const snn_ensemble_options &options);

  template <typename Function, typename... Arguments>
  static Result<> command(Function function, Arguments... arguments) {
    snn_error error;
    if (const snn_status status = function(arguments..., &error))
      return Error{status, error.message, error.row, error.value};
    return std::monostate();
  }

  template <typename T, typename Function, typename... Arguments>
  static Result<T> query(Function function, Arguments... arguments) {
    T value{};
    if (const Result<> done = command(function, arguments..., &value); !done)
      return done.error();
    return value;
  }

  static Result<Model> adopt(Result<snn_model *> loaded) {
    if (!loaded)
      return loaded.error();
    return Model(*loaded);
  }

  std::unique_ptr<snn_model, decltype(&snn_model_destroy)> owner;
};

inline Result<> fitEnsemble(std::span<snn_member> members, const snn_ensemble_options &options) {
  return Model::command(snn_ensemble_fit, members.data(), members.size(), &options);
}

} // namespace smallnn

#endif
