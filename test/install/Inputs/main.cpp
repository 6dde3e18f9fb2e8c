#include <smallnn/jit.hpp>

int main() {
  const auto model = smallnn::compileModel("nonsense");
  return !model && model.error().status == SNN_BAD_MODEL ? 0 : 1;
}
