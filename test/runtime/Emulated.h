#ifndef SMALLNN_TEST_RUNTIME_EMULATED_H
#define SMALLNN_TEST_RUNTIME_EMULATED_H

#include "test/emulator/Emulator.h"
#include "test/runtime/Fixtures.h"

#include <bit>

namespace smallnn {

namespace cuda = runtime::cuda;

/// Counts the calls of a driver function from now on.
class Calls {
public:
  explicit Calls(const char *symbol) : symbol(symbol), before(cuda::snn_emulator_count(symbol)) {}
  [[nodiscard]] int64_t count() const { return cuda::snn_emulator_count(symbol) - before; }

private:
  const char *symbol;
  int64_t before;
};

/// Gives each test a fresh sm_90 with 6 multiprocessors, and no current context.
class EmulatedTest : public FileTest {
protected:
  EmulatedTest() {
    set("ARCHITECTURE", 90);
    set("MULTIPROCESSORS", 6);
    set("MEMORY_ORDINAL", 0);
    check(cuda::cuInit(0));
    check(cuda::cuDevicePrimaryCtxRetain(&context, 0));
  }
  ~EmulatedTest() override { check(cuda::cuDevicePrimaryCtxRelease_v2(0)); }

  static void check(cuda::Result result) { EXPECT_EQ(result, cuda::Result::Success); }
  static void set(const char *name, int value) {
    EXPECT_TRUE(cuda::snn_emulator_set(name, std::to_string(value).c_str()));
  }

  template <typename Body>
  void inContext(Body body) const {
    check(cuda::cuCtxPushCurrent_v2(context));
    body();
    check(cuda::cuCtxPopCurrent_v2(nullptr));
  }

  /// Queues copies of the tensors to memory that lasts as long as the test.
  template <size_t Count>
  std::array<snn_tensor, Count> toDevice(std::array<snn_tensor, Count> tensors,
                                         void *stream = nullptr) const {
    inContext([&] {
      for (snn_tensor &tensor : tensors) {
        const size_t bytes = countElements(tensor) * (tensor.dtype == SNN_F32 ? 4 : 8);
        cuda::Address address = 0;
        check(cuda::cuMemAlloc_v2(&address, bytes));
        check(cuda::cuMemcpyHtoDAsync_v2(address, tensor.data, bytes,
                                         static_cast<cuda::Stream>(stream)));
        tensor.data = std::bit_cast<void *>(address);
      }
    });
    return tensors;
  }

  std::vector<float> fromDevice(const snn_tensor &tensor, void *stream = nullptr) const {
    std::vector<float> result(countElements(tensor));
    inContext([&] {
      auto *const queue = static_cast<cuda::Stream>(stream);
      check(cuda::cuMemcpyDtoHAsync_v2(result.data(), std::bit_cast<cuda::Address>(tensor.data),
                                       result.size() * sizeof(float), queue));
      check(cuda::cuStreamSynchronize(queue));
    });
    return result;
  }

  cuda::Context context = nullptr;
};

inline std::vector<float> weights(const Model &model) {
  return values<float>(model, SNN_ROLE_PARAMETER, "out.weight");
}

/// Equal but for the rounding of a few steps on another target or another number of blocks.
inline auto near(const std::vector<float> &expected) {
  return testing::Pointwise(testing::FloatNear(1e-5F), expected);
}

} // namespace smallnn

#endif
