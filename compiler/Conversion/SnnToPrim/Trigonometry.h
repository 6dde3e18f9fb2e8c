// Inverse and hyperbolic functions, spelled with those that have vector code.
#ifndef SMALLNN_COMPILER_CONVERSION_SNNTOPRIM_TRIGONOMETRY_H
#define SMALLNN_COMPILER_CONVERSION_SNNTOPRIM_TRIGONOMETRY_H

#include "dialects/Prim/Builder.h"

namespace smallnn::snn {

mlir::Value tangent(prim::Builder &b, mlir::Value x);
/// The angle of the point `(x, y)`.
mlir::Value angle(prim::Builder &b, mlir::Value y, mlir::Value x);
mlir::Value arcTangent(prim::Builder &b, mlir::Value x);
mlir::Value arcSine(prim::Builder &b, mlir::Value x);
mlir::Value arcCosine(prim::Builder &b, mlir::Value x);
mlir::Value hyperbolicSine(prim::Builder &b, mlir::Value x);
mlir::Value hyperbolicCosine(prim::Builder &b, mlir::Value x);
mlir::Value areaSine(prim::Builder &b, mlir::Value x);
mlir::Value areaCosine(prim::Builder &b, mlir::Value x);
mlir::Value areaTangent(prim::Builder &b, mlir::Value x);

} // namespace smallnn::snn

#endif
