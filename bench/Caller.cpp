// Calls an exported network as a C program does, for engines/smallnn_c.py.
#include "smallnn/abi.h"

#include <array>
#include <cstddef>
#include <vector>

/// One call for each batch of the one input and the one output. Returns NULL, or what went wrong.
extern "C" [[gnu::visibility("default")]] const char *snn_predict_each(const snn_artifact *artifact,
                                                                       void *input, void *output,
                                                                       int64_t rows,
                                                                       int64_t batchRows) {
  alignas(SNN_WORKSPACE_ALIGNMENT) static std::array<std::byte, 1 << 24> workspace;
  std::vector<void *> slots(artifact->slot_count);
  for (int32_t i = 0; i < artifact->slot_count; ++i) {
    if (artifact->slots[i].role == SNN_ROLE_INPUT)
      slots[i] = input;
    else if (artifact->slots[i].role == SNN_ROLE_OUTPUT)
      slots[i] = output;
  }

  for (int64_t first = 0; first < rows; first += batchRows) {
    snn_call call{.slots = slots.data(),
                  .workspace = workspace.data(),
                  .first = first,
                  .end = first + batchRows,
                  .batch_rows = batchRows,
                  .data_rows = rows};
    if (const char *problem =
            snn_artifact_run(artifact, SNN_ENTRY_PREDICT, &call, workspace.size()))
      return problem;
  }
  return nullptr;
}
