// RUN: smallnn-opt %s --split-input-file --snn-to-prim | FileCheck %s

// CHECK-LABEL: module @linear_is_uniform_within_the_inverse_root_of_its_inputs
// CHECK:         prim.random {{.*}} stream 0 : tensor<3x16xf32>
// CHECK-NEXT:    dense<5.000000e-01>
// CHECK:         dense<-2.500000e-01>
// CHECK:         prim.write @h.weight
// CHECK:         prim.random {{.*}} stream 1 : tensor<3xf32>
// CHECK-NEXT:    dense<5.000000e-01>
snn.model @linear_is_uniform_within_the_inverse_root_of_its_inputs {
  %x = input "x" : f32[rows, 16]
  %h = linear "h" %x, features = 3
  output "h" %h
}

// -----

// The bound is 2 * sqrt(6 / (4 + 20)) = 1, and the deviation sqrt(2 / (2 * 4)) = 0.5.
// CHECK-LABEL: module @xavier_and_kaiming_scale_by_their_fans
// CHECK:         prim.random
// CHECK-NEXT:    dense<2.000000e+00>
// CHECK:         prim.write @xavier
// CHECK:         math.cos
// CHECK:         dense<5.000000e-01>
// CHECK:         prim.write @kaiming
snn.model @xavier_and_kaiming_scale_by_their_fans {
  %a = parameter "xavier", init = xavier_uniform(2) : f32[20, 4]
  %b = parameter "kaiming", init = kaiming_normal : f32[3, 2, 4]
  output "a" %a
}

// -----

// CHECK-LABEL: module @given_values_are_constants
// CHECK:         %[[W:.*]] = arith.constant dense<[1.000000e+00, 2.000000e+00]> : tensor<2xf64>
// CHECK-NEXT:    prim.write @w, %[[W]]
// CHECK-NEXT:    %[[BETA:.*]] = arith.constant dense<2.500000e-01> : tensor<f64>
// CHECK-NEXT:    prim.write @beta, %[[BETA]]
snn.model @given_values_are_constants {
  %w = parameter "w", init = [1, 2] : f64[2]
  %beta = hyperparameter "beta", value = 0.25
  output "w" %w
}
