// RUN: smallnn-opt %s --split-input-file --snn-to-prim | FileCheck %s

// CHECK-LABEL: module @mse_of_a_column_and_a_vector_compares_every_pair
// CHECK:         prim.reduce sum {{.*}} axes [0, 1] : tensor<?x?xf32, #rows_rows>
// CHECK-COUNT-2: prim.extent rows
snn.model @mse_of_a_column_and_a_vector_compares_every_pair {
  %x = input "x" : f32[rows, 1]
  %y = input "y" : f32[rows]
  %loss = mse %x, %y
  output "loss" %loss
}

// -----

// CHECK-LABEL: module @cross_entropy_checks_then_selects_its_label
// CHECK:         %[[Y:.*]] = prim.read @y
// CHECK:         prim.check %{{.*}}, %[[Y]] "label is outside 0 to 2"
// CHECK:         arith.trunci %[[Y]]
// CHECK:         %[[IS_LABEL:.*]] = arith.cmpi eq
// CHECK-NOT:     arith.mulf
// CHECK:         arith.select %[[IS_LABEL]]
// CHECK:         %[[TOTAL:.*]] = prim.reduce sum {{.*}} axes [0]
// CHECK-NEXT:    %[[ROWS:.*]] = prim.extent rows
// CHECK-NEXT:    %[[COUNT:.*]] = arith.sitofp %[[ROWS]]
// CHECK-NEXT:    arith.divf %[[TOTAL]], %[[COUNT]]
snn.model @cross_entropy_checks_then_selects_its_label {
  %x = input "x" : f32[rows, 3]
  %y = input "y" : i64[rows]
  %loss = cross_entropy %x, %y
  output "loss" %loss
}

// -----

// CHECK-LABEL: module @cross_entropy_divides_by_the_kept_weights
// CHECK:         %[[KEPT:.*]] = arith.cmpi ne
// CHECK:         %[[LOSSES:.*]] = arith.select %[[KEPT]]
// CHECK:         %[[SHARES:.*]] = arith.select %[[KEPT]]
// CHECK-NEXT:    %[[TOTAL:.*]] = prim.reduce sum %[[LOSSES]]
// CHECK-NEXT:    %[[WEIGHT:.*]] = prim.reduce sum %[[SHARES]]
// CHECK-NEXT:    arith.divf %[[TOTAL]], %[[WEIGHT]]
snn.model @cross_entropy_divides_by_the_kept_weights {
  %x = input "x" : f32[rows, 3]
  %y = input "y" : i64[rows]
  %loss = cross_entropy %x, %y, [1, 2, 3], ignore_index = -100
  output "loss" %loss
}

// -----

// CHECK-LABEL: module @soft_targets_divide_by_rows_despite_weights
// CHECK-NOT:     prim.check
// CHECK:         prim.extent rows
snn.model @soft_targets_divide_by_rows_despite_weights {
  %x = input "x" : f32[rows, 3]
  %y = input "y" : f32[rows, 3]
  %loss = cross_entropy %x, %y, [1, 2, 3]
  output "loss" %loss
}

// -----

// CHECK-LABEL: module @bce_checks_both_operands
// CHECK:         %[[P:.*]] = prim.read @p
// CHECK:         %[[T:.*]] = prim.read @t
// CHECK:         prim.check %{{.*}}, %[[P]] "probability is outside 0 to 1"
// CHECK:         prim.check %{{.*}}, %[[T]] "target is outside 0 to 1"
// CHECK:         %[[LOSSES:.*]] = prim.binary_cross_entropy %[[P]], %[[T]]
// CHECK-NEXT:    prim.write @losses, %[[LOSSES]]
snn.model @bce_checks_both_operands {
  %p = input "p" : f32[rows]
  %t = input "t" : f32[rows]
  %losses = bce %p, %t, reduction = none
  output "losses" %losses
}
