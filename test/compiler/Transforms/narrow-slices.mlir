// RUN: smallnn-opt %s --split-input-file --snn-to-prim --snn-narrow-slices --snn-simplify | FileCheck %s

// CHECK-LABEL: module @a_causal_convolution_computes_no_position_that_it_drops
// CHECK: prim.entry predict
// CHECK: prim.concat %{{[0-9]+}}, %{{[0-9]+}} axis 2 {{.*}} -> tensor<?x2x24xf32
// CHECK: prim.contract {{.*}} -> tensor<?x3x20xf32
// CHECK-NOT: prim.slice
snn.model @a_causal_convolution_computes_no_position_that_it_drops {
  %x = input "x" : f32[rows, 2, 20]
  %long = conv "c" %x, features = 3, kernel = 3, dilation = 2, padding = 4
  %y = slice %long, end = 20
  output "y" %y
}

// -----

// CHECK-LABEL: module @a_product_with_another_use_stays_whole
// CHECK: prim.contract {{.*}} -> tensor<?x8xf32
// CHECK-NOT: prim.contract
snn.model @a_product_with_another_use_stays_whole {
  %x = input "x" : f32[rows, 2]
  %all = linear "l" %x, features = 8
  %some = slice %all, end = 3
  output "all" %all
  output "some" %some
}
