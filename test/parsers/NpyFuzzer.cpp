// A .npy file, read as an input of each type and of a few shapes.
#include "runtime/Support/Tensor.h"
#include "test/parsers/Fuzzer.h"
#include "tools/smallnn-run/DataSet.h"

#include <array>
#include <cmath>

using namespace smallnn;

extern "C" int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  static constexpr auto kInputs =
      std::to_array<snn_slot>({{"x", SNN_ROLE_INPUT, 0, 0, 0},
                               {"x", SNN_ROLE_INPUT, 0, 0, 1, {SNN_ROWS}},
                               {"x", SNN_ROLE_INPUT, 0, 0, 2, {SNN_ROWS, 6}},
                               {"x", SNN_ROLE_INPUT, 0, 0, 3, {SNN_TIME, SNN_ROWS, 3}},
                               {"x", SNN_ROLE_INPUT, 0, 0, 3, {2, SNN_ROWS, 3}}});
  const run::Files files = {{"x", fileOf(data, size)}};
  for (snn_slot slot : kInputs) {
    for (const snn_dtype dtype : {SNN_F32, SNN_F64, SNN_I64, SNN_BOOL}) {
      slot.dtype = dtype;
      run::DataSet all("--input");
      snn_error error;
      const snn_status status = all.read({.slot_count = 1, .slots = &slot}, files, &error);
      require(status != SNN_NO_MEMORY, "a small file needs little memory");
      // Only the values can suit one type and not another.
      if (status != SNN_OK && status != SNN_BAD_DATA)
        break;
      if (status == SNN_BAD_DATA)
        continue;
      const snn_tensor &tensor = *all.find(slot);
      require(tensor.rank == slot.rank, "the array has the input's axes");
      for (size_t i = 0; i < runtime::elementCount(tensor); ++i)
        require(std::isfinite(runtime::elementAt(tensor, i)), "every element is finite");
      require(run::DataSet("").copyFirstRows(all, 2, &error) == SNN_OK, "its rows can be copied");
    }
  }
  return 0;
}
