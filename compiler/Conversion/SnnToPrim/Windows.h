// The geometry that convolutions and pooling share.
#ifndef SMALLNN_COMPILER_CONVERSION_SNNTOPRIM_WINDOWS_H
#define SMALLNN_COMPILER_CONVERSION_SNNTOPRIM_WINDOWS_H

#include "compiler/Conversion/SnnToPrim/Lowering.h"

namespace smallnn::snn {

/// The batch and the channels come before the axes that windows slide along.
constexpr int64_t kFirstSpatial = 2;

/// The windows along one axis.
struct Sliding {
  int64_t span() const { return (size - 1) * dilation + 1; }

  int64_t size = 1;
  int64_t stride = 1;
  int64_t dilation = 1;
  /// Padding.
  int64_t before = 0;
  int64_t after = 0;
};

/// One for each spatial axis.
using Geometry = llvm::SmallVector<Sliding, 2>;

/// A setting, and the field of each axis that it gives.
struct Size {
  llvm::StringRef key;
  llvm::SmallVector<int64_t> numbers;
  int64_t Sliding::*field;
};

/// The current op's operand, checked to be floats with one or two spatial axes.
Lowered spatialInput(Lowering &b);
mlir::FailureOr<Geometry> readGeometry(Lowering &b, mlir::Value x, llvm::ArrayRef<Size> sizes);
/// Checks the axes from `first` on.
mlir::LogicalResult requireStaticAxes(Lowering &b, mlir::Value x, int64_t first);
/// Pads the last axes of `x`, and replaces each by two: its windows, and the places in each.
Lowered takeWindows(Lowering &b, mlir::Value x, const Geometry &geometry, double filler);

} // namespace smallnn::snn

#endif
