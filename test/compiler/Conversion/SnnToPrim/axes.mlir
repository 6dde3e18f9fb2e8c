// RUN: smallnn-opt %s --split-input-file --snn-to-prim | FileCheck %s

// CHECK-LABEL: module @linear_keeps_leading_axes
// CHECK:         prim.contract %{{.*}} [0, 1, 3], %{{.*}} [2, 3] {{.*}} -> tensor<?x?x5xf32, #time_rows>
snn.model @linear_keeps_leading_axes {
  %x = input "x" : f32[time, rows, 3]
  %y = linear "h" %x, features = 5
  output "y" %y
}

// -----

// CHECK-LABEL: module @matmul_copies_no_matrix
// CHECK:         prim.entry predict
// CHECK-NOT:     prim.broadcast
// CHECK:         prim.contract %{{.*}} [0, 2, 4], %{{.*}} [1, 4, 3] {{.*}} -> tensor<?x5x2x4xf32, #rows>
// CHECK:         prim.contract %{{.*}} [3], %{{.*}} [0, 1, 3, 2] {{.*}} -> tensor<?x5x4xf32, #rows>
snn.model @matmul_copies_no_matrix {
  %a = input "a" : f32[rows, 1, 2, 3]
  %b = input "b" : f32[5, 3, 4]
  %c = matmul %a, %b
  %y = matmul [1, 2], %c
  output "y" %y
}

// -----

// CHECK-LABEL: module @views_infer_their_shapes
// CHECK:         prim.concat {{.*}} axis 1 {{.*}} -> tensor<?x8xf32, #rows>
// CHECK-NEXT:    prim.slice {{.*}} axis 1 from 2 {{.*}} -> tensor<?x6xf32, #rows>
// CHECK-NEXT:    prim.reshape {{.*}} -> tensor<?x2x3xf32, #rows>
// CHECK-NEXT:    prim.broadcast {{.*}} axes [1, 2, 0] {{.*}} -> tensor<3x?x2xf32, #rows>
snn.model @views_infer_their_shapes {
  %x = input "x" : f32[rows, 4]
  %a = concat %x, %x
  %b = slice %a, start = -6
  %c = reshape %b, shape = [rows, -1, 3]
  %y = transpose %c, axes = [2, 0, 1]
  output "y" %y
}

// -----

// CHECK-LABEL: module @mean_counts_symbolic_axes_at_run_time
// CHECK:         prim.reduce sum {{.*}} axes [1, 2]
// CHECK:         prim.extent time
// CHECK:         dense<4.000000e+00>
// CHECK:         prim.reshape {{.*}} -> tensor<?x1x1xf32, #rows>
snn.model @mean_counts_symbolic_axes_at_run_time {
  %x = input "x" : f32[rows, time, 4]
  %y = mean %x, axes = [-1, 1], keepdims = true
  output "y" %y
}

// -----

// CHECK-LABEL: module @softmax_subtracts_a_maximum_without_gradient
// CHECK:         %[[MAX:.*]] = prim.reduce max
// CHECK-NEXT:    %[[FIXED:.*]] = prim.stop_gradient %[[MAX]]
// CHECK-NEXT:    %[[WIDE:.*]] = prim.broadcast %[[FIXED]]
// CHECK-NEXT:    %[[SHIFTED:.*]] = arith.subf %{{.*}}, %[[WIDE]]
// CHECK-NEXT:    math.exp %[[SHIFTED]]
snn.model @softmax_subtracts_a_maximum_without_gradient {
  %x = input "x" : f32[rows, 4]
  %y = softmax %x
  output "y" %y
}
