// RUN: smallnn-opt %s --snn-differentiate --mlir-print-debuginfo --mlir-print-local-scope \
// RUN:   | FileCheck %s

// A gradient has the location of the op that it is the gradient of.
// CHECK: math.cos {{.*}} loc("model.mlir":7:3)
// CHECK-NEXT: arith.mulf {{.*}} loc("model.mlir":7:3)
prim.slot @x input "x" : tensor<f32>
prim.entry gradients {
  %x = prim.read @x : tensor<f32>
  %y = math.sin %x : tensor<f32> loc("model.mlir":7:3)
  %dx = prim.grad %y : tensor<f32> wrt %x : tensor<f32>
}
