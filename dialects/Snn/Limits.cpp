#include "dialects/Snn/Limits.h"

#include "mlir/IR/Diagnostics.h"

using namespace mlir;

namespace smallnn::snn {

LogicalResult checkLimits(Location location, ArrayRef<prim::Extent> shape) {
  if (shape.size() > kMaxRank)
    return emitError(location) << "a tensor has " << shape.size() << " axes, but the limit is "
                               << kMaxRank;
  return checkElements(location, shape);
}

LogicalResult checkElements(Location location, ArrayRef<prim::Extent> shape) {
  uint64_t elements = 1;
  for (prim::Extent extent : shape)
    if (extent.isStatic())
      elements = llvm::SaturatingMultiply<uint64_t>(elements, extent.size());
  if (elements > kMaxElements)
    return emitError(location) << "a tensor of shape " << prim::toString(shape)
                               << " is over the limit of " << kMaxElements << " elements";
  return success();
}

} // namespace smallnn::snn
