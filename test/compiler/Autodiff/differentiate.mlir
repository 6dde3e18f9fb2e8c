// RUN: smallnn-opt %s --snn-differentiate \
// RUN:   | FileCheck %s --implicit-check-not=prim.grad --implicit-check-not=prim.stop_gradient

#rows = #prim.symbols<rows>
!s = tensor<f32>
!row = tensor<4xf32>
!column = tensor<?xf32, #rows>
!batch = tensor<?x4xf32, #rows>

// CHECK-LABEL: module @only_needed_gradients_are_built_and_in_their_own_axis_order
// CHECK: %[[X:.*]] = prim.read @x
// CHECK: %[[ONES:.*]] = prim.broadcast
// CHECK-NEXT: %[[DW:.*]] = prim.contract %[[ONES]] [2, 0], %[[X]] [2, 1]
// CHECK-NEXT: prim.write @dw, %[[DW]]
module @only_needed_gradients_are_built_and_in_their_own_axis_order {
  prim.slot @x input "x" : !batch
  prim.slot @w input "w" : tensor<2x4xf32>
  prim.slot @dw output "dw" : tensor<2x4xf32>
  prim.entry train {
    %x = prim.read @x : !batch
    %w = prim.read @w : tensor<2x4xf32>
    %y = prim.contract %x [0, 2], %w [1, 2] : (!batch, tensor<2x4xf32>) -> tensor<?x2xf32, #rows>
    %dw = prim.grad %y : tensor<?x2xf32, #rows> wrt %w : tensor<2x4xf32>
    prim.write @dw, %dw : tensor<2x4xf32>
  }
}

// CHECK-LABEL: module @rules_read_the_result
// CHECK: %[[Y:.*]] = math.tanh
// CHECK: arith.mulf %[[Y]], %[[Y]]
module @rules_read_the_result {
  prim.slot @x input "x" : !batch
  prim.slot @dx output "dx" : !batch
  prim.entry train {
    %x = prim.read @x : !batch
    %y = math.tanh %x : !batch
    %dx = prim.grad %y : !batch wrt %x : !batch
    prim.write @dx, %dx : !batch
  }
}

// CHECK-LABEL: module @uses_are_summed
// CHECK: %[[ONES:.*]] = prim.broadcast
// CHECK-NEXT: arith.addf %[[ONES]], %[[ONES]]
module @uses_are_summed {
  prim.slot @x input "x" : !batch
  prim.slot @dx output "dx" : !batch
  prim.entry train {
    %x = prim.read @x : !batch
    %y = arith.addf %x, %x : !batch
    %dx = prim.grad %y : !batch wrt %x : !batch
    prim.write @dx, %dx : !batch
  }
}

// CHECK-LABEL: module @a_slice_is_padded_with_zeros
// CHECK: prim.concat {{.*}} axis 0 : (tensor<1xf32>, tensor<3xf32>) -> tensor<4xf32>
module @a_slice_is_padded_with_zeros {
  prim.slot @x input "x" : !row
  prim.slot @dx output "dx" : !row
  prim.entry train {
    %x = prim.read @x : !row
    %y = prim.slice %x axis 0 from 0 : !row -> tensor<1xf32>
    %dx = prim.grad %y : tensor<1xf32> wrt %x : !row
    prim.write @dx, %dx : !row
  }
}

// CHECK-LABEL: module @stops_and_integers_leave_a_value_unreached
// CHECK-COUNT-2: prim.unreached
module @stops_and_integers_leave_a_value_unreached {
  prim.slot @a input "a" : !s
  prim.slot @b input "b" : !s
  prim.slot @da output "da" : !s
  prim.slot @db output "db" : !s
  prim.entry train {
    %a = prim.read @a : !s
    %b = prim.read @b : !s
    %fixed = prim.stop_gradient %a : !s
    %whole = arith.fptosi %b : !s to tensor<i64>
    %rounded = arith.sitofp %whole : tensor<i64> to !s
    %y = arith.mulf %fixed, %rounded : !s
    %da, %db = prim.grad %y : !s wrt %a, %b : !s, !s
    prim.write @da, %da : !s
    prim.write @db, %db : !s
  }
}

// CHECK-LABEL: module @an_op_off_the_path_needs_no_rule
// CHECK: %[[ANGLE:.*]] = math.atan
// CHECK: %[[DA:.*]] = arith.mulf %{{.*}}, %[[ANGLE]] : tensor<f32>
// CHECK: prim.write @da
module @an_op_off_the_path_needs_no_rule {
  prim.slot @a input "a" : !s
  prim.slot @b input "b" : !s
  prim.slot @da output "da" : !s
  prim.entry train {
    %a = prim.read @a : !s
    %b = prim.read @b : !s
    %angle = math.atan %b : !s
    %y = arith.mulf %a, %angle : !s
    %da = prim.grad %y : !s wrt %a : !s
    prim.write @da, %da : !s
  }
}

// CHECK-LABEL: module @a_scan_saves_its_carried_values_for_a_reversed_one
// CHECK: %[[FORWARD:.*]]:2 = prim.scan carry
// CHECK-NEXT: ^bb0(%[[H:[a-z0-9]+]]:
// CHECK: prim.yield %{{.*}}, %[[H]] :
// CHECK: %[[BACKWARD:.*]]:2 = prim.scan reverse carry({{.*}}) over(%[[FORWARD]]#1,
// CHECK: prim.write @dw, %[[BACKWARD]]#1
module @a_scan_saves_its_carried_values_for_a_reversed_one {
  prim.slot @start input "start" : !s
  prim.slot @xs input "xs" : !column
  prim.slot @w input "w" : !s
  prim.slot @dw output "dw" : !s
  prim.entry train {
    %start = prim.read @start : !s
    %xs = prim.read @xs : !column
    %w = prim.read @w : !s
    %y = prim.scan carry(%start : !s) over(%xs : !column) -> !s {
    ^bb0(%h: !s, %x: !s):
      %scaled = arith.mulf %h, %w : !s
      %next = arith.addf %scaled, %x : !s
      prim.yield %next : !s
    }
    %dw = prim.grad %y : !s wrt %w : !s
    prim.write @dw, %dw : !s
  }
}

// CHECK-LABEL: module @a_carried_value_that_feeds_nothing_is_unreached
// CHECK: prim.scan
// CHECK-NOT: prim.scan
// CHECK: prim.unreached
module @a_carried_value_that_feeds_nothing_is_unreached {
  prim.slot @a input "a" : !s
  prim.slot @b input "b" : !s
  prim.slot @xs input "xs" : !column
  prim.slot @db output "db" : !s
  prim.entry train {
    %a = prim.read @a : !s
    %b = prim.read @b : !s
    %xs = prim.read @xs : !column
    %y, %z = prim.scan carry(%a, %b : !s, !s) over(%xs : !column) -> !s, !s {
    ^bb0(%p: !s, %q: !s, %x: !s):
      %next = arith.mulf %p, %q : !s
      prim.yield %p, %next : !s, !s
    }
    %db = prim.grad %y : !s wrt %b : !s
    prim.write @db, %db : !s
  }
}

// CHECK-LABEL: module @gradients_of_one_value_share_a_sweep
// CHECK: math.cos
// CHECK-NOT: math.cos
module @gradients_of_one_value_share_a_sweep {
  prim.slot @a input "a" : !row
  prim.slot @b input "b" : !row
  prim.slot @both output "both" : !row
  prim.entry train {
    %a = prim.read @a : !row
    %b = prim.read @b : !row
    %product = arith.mulf %a, %b : !row
    %y = math.sin %product : !row
    %da = prim.grad %y : !row wrt %a : !row
    %db = prim.grad %y : !row wrt %b : !row
    %both = arith.addf %da, %db : !row
    prim.write @both, %both : !row
  }
}
