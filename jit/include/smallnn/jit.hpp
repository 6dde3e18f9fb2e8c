// jit.h with ownership, for C++20.
#ifndef SMALLNN_JIT_HPP
#define SMALLNN_JIT_HPP

#include "smallnn/jit.h"
#include "smallnn/smallnn.hpp"

#include <cstdlib>
#include <string_view>

namespace smallnn {

/// An error's message holds all that the compiler said.
inline Result<Model> compileModel(std::string_view text, const snn_compile_options &options = {}) {
  snn_model *model = nullptr;
  char *messages = nullptr;
  snn_error error;
  const snn_status status =
      snn_model_compile(text.data(), text.size(), &options, &model, &messages, &error);
  const std::unique_ptr<char, void (*)(void *)> owner(messages, std::free);
  if (status != SNN_OK)
    return Error{status, messages ? messages : error.message};
  return Model(model);
}

struct GradientVerdict {
  bool passed;
  std::string table;
};

inline Result<GradientVerdict> checkGradients(Model &model, Tensors inputs) {
  bool passed = false;
  char *table = nullptr;
  snn_error error;
  if (const snn_status status = snn_model_check_gradients(model.handle(), inputs.data(),
                                                          inputs.size(), &passed, &table, &error))
    return Error{status, error.message, error.row, error.value};
  const std::unique_ptr<char, void (*)(void *)> owner(table, std::free);
  return GradientVerdict{passed, table};
}

} // namespace smallnn

#endif
