// RUN: smallnn-opt %s --split-input-file --snn-to-prim | FileCheck %s

// CHECK-LABEL: module @scalars_and_literals_yield
// CHECK:         output "scaled" : tensor<?xf32, #rows>
// CHECK-NEXT:    output "shifted" : tensor<?xi64, #rows>
// CHECK-NEXT:    output "scalars" : tensor<f64>
// CHECK-NEXT:    output "literals" : tensor<2xf32>
snn.model @scalars_and_literals_yield {
  %x = input "x" : f32[rows]
  %n = input "n" : i64[rows]
  %beta = hyperparameter "beta", value = 1
  %scaled = mul %beta, %x
  output "scaled" %scaled
  %shifted = sub %n, 1
  output "shifted" %shifted
  %total = sum %x
  %scalars = mul %total, %beta
  output "scalars" %scalars
  %literals = add [1, 2], 3
  output "literals" %literals
}

// -----

// CHECK-LABEL: module @a_literal_is_rounded_once
// CHECK:         prim.entry predict
// CHECK:         arith.constant dense<1.000000e-01> : tensor<f64>
snn.model @a_literal_is_rounded_once {
  %x = input "x" : f32[rows]
  %wide = cast %x, dtype = f64
  %tenth = constant 0.1
  %y = mul %wide, %tenth
  output "y" %y
}

// -----

// CHECK-LABEL: module @axes_of_size_one_stretch
// CHECK:         %[[A:.*]] = prim.reshape {{.*}} -> tensor<?x3xf32, #rows>
// CHECK-NEXT:    prim.broadcast %[[A]] axes [0, 2] {{.*}} -> tensor<?x2x3xf32, #rows>
// CHECK-NEXT:    %[[B:.*]] = prim.reshape {{.*}} -> tensor<2xf32>
// CHECK-NEXT:    prim.broadcast %[[B]] axes [1] {{.*}} -> tensor<?x2x3xf32, #rows>
snn.model @axes_of_size_one_stretch {
  %a = input "a" : f32[rows, 1, 3]
  %b = input "b" : f32[2, 1]
  %y = add %a, %b
  output "y" %y
}

// -----

// CHECK-LABEL: module @relu_passes_nan_on_and_is_flat_at_zero
// CHECK:         %[[X:.*]] = prim.read @x
// CHECK:         %[[OFF:.*]] = arith.cmpf ole, %[[X]]
// CHECK:         arith.select %[[OFF]], %{{.*}}, %[[X]]
snn.model @relu_passes_nan_on_and_is_flat_at_zero {
  %x = input "x" : f32[rows]
  %y = relu %x
  output "y" %y
}

// -----

// CHECK-LABEL: module @small_powers_and_scalar_divisors_multiply
// CHECK:         %[[X:.*]] = prim.read @x
// CHECK-NEXT:    %[[SQUARE:.*]] = arith.mulf %[[X]], %[[X]]
// CHECK-NEXT:    %[[CUBE:.*]] = arith.mulf %[[SQUARE]], %[[X]]
// CHECK:         arith.divf {{.*}} : tensor<f32>
// CHECK:         arith.mulf %[[CUBE]]
// CHECK:         math.powf
snn.model @small_powers_and_scalar_divisors_multiply {
  %x = input "x" : f32[rows]
  %cube = pow %x, 3
  %third = div %cube, 3
  %y = pow %third, 1.5
  output "y" %y
}
