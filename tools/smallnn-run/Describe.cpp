#include "tools/smallnn-run/Describe.h"

#include "runtime/Support/Tensor.h"
#include "tools/smallnn-run/Console.h"

#include <algorithm>
#include <cstring>

namespace smallnn::run {

using namespace runtime;

void describe(const snn_model *model) {
  const snn_artifact &artifact = *snn_model_describe(model);
  size_t nameColumns = 0;
  size_t parameterCount = 0;
  for (const snn_slot &slot : slotsOf(artifact)) {
    nameColumns = std::max(nameColumns, std::strlen(slot.name));
    if (slot.role == SNN_ROLE_PARAMETER)
      parameterCount += elementCount(slot);
  }

  print(fmt::format("model {}: {} parameters\n", artifact.name, parameterCount));
  for (const snn_role role : {SNN_ROLE_INPUT, SNN_ROLE_OUTPUT, SNN_ROLE_PARAMETER,
                              SNN_ROLE_HYPERPARAMETER, SNN_ROLE_STATE}) {
    for (const snn_slot &slot : slotsOf(artifact)) {
      if (slot.role != role)
        continue;
      double value = 0;
      const bool hasValue =
          role == SNN_ROLE_HYPERPARAMETER &&
          snn_model_get_hyperparameter(model, slot.name, &value, nullptr) == SNN_OK;
      print(fmt::format("  {:14}  {:{}}  {}\n", roleName(role), slot.name, nameColumns,
                        hasValue ? fmt::format("{}", value)
                                 : fmt::format("{}{}", dtypeName(slot.dtype), Shape(slot))));
    }
  }
}

} // namespace smallnn::run
