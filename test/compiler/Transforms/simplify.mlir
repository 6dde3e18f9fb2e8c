// RUN: smallnn-opt %s --snn-simplify | FileCheck %s

#rows = #prim.symbols<rows>
!s = tensor<f32>
!row = tensor<4xf32>
!column = tensor<?xf32, #rows>
!batch = tensor<?x4xf32, #rows>
!mask = tensor<?x4xi1, #rows>

// CHECK-LABEL: module @identities_vanish
// CHECK: %[[X:.*]] = prim.read @x
// CHECK-NEXT: prim.write @y, %[[X]]
module @identities_vanish {
  prim.slot @x input "x" : !batch
  prim.slot @y output "y" : !batch
  prim.entry train {
    %x = prim.read @x : !batch
    %zero0 = arith.constant dense<0.0> : !s
    %zero = prim.broadcast %zero0 axes [] : !s -> !batch
    %one0 = arith.constant dense<1.0> : !s
    %one = prim.broadcast %one0 axes [] : !s -> !batch
    %a = arith.addf %zero, %x : !batch
    %b = arith.mulf %a, %one : !batch
    %c = arith.negf %b : !batch
    %y = arith.negf %c : !batch
    prim.write @y, %y : !batch
  }
}

// CHECK-LABEL: module @nothing_assumes_finite_values
// CHECK: arith.subf
// CHECK: arith.mulf
module @nothing_assumes_finite_values {
  prim.slot @x input "x" : !batch
  prim.slot @y output "y" : !batch
  prim.entry train {
    %x = prim.read @x : !batch
    %zero0 = arith.constant dense<0.0> : !s
    %zero = prim.broadcast %zero0 axes [] : !s -> !batch
    %a = arith.subf %x, %x : !batch
    %y = arith.mulf %a, %zero : !batch
    prim.write @y, %y : !batch
  }
}

// CHECK-LABEL: module @negations_join_sums
// CHECK: %[[X:.*]] = prim.read @x
// CHECK-NEXT: %[[Z:.*]] = prim.read @z
// CHECK-NEXT: arith.subf %[[X]], %[[Z]]
module @negations_join_sums {
  prim.slot @x input "x" : !batch
  prim.slot @z input "z" : !batch
  prim.slot @y output "y" : !batch
  prim.entry train {
    %x = prim.read @x : !batch
    %z = prim.read @z : !batch
    %n = arith.negf %z : !batch
    %y = arith.addf %n, %x : !batch
    prim.write @y, %y : !batch
  }
}

// CHECK-LABEL: module @constants_fold_at_rank_zero
// CHECK: %[[FOUR:.*]] = arith.constant dense<4.0{{.*}}> : tensor<f32>
// CHECK-NEXT: prim.broadcast %[[FOUR]] axes []
// CHECK-NEXT: prim.write
module @constants_fold_at_rank_zero {
  prim.slot @y output "y" : !row
  prim.entry train {
    %two = arith.constant dense<2.0> : !row
    %y = arith.mulf %two, %two : !row
    prim.write @y, %y : !row
  }
}

// CHECK-LABEL: module @elementwise_ops_precede_broadcasts
// CHECK: math.exp %{{.*}} : tensor<f32>
// CHECK: %[[SUM:.*]] = arith.addf {{.*}} : tensor<4xf32>
// CHECK-NEXT: prim.broadcast %[[SUM]] axes [1]
module @elementwise_ops_precede_broadcasts {
  prim.slot @r input "r" : !row
  prim.slot @s input "s" : !s
  prim.slot @y output "y" : !batch
  prim.entry train {
    %r = prim.read @r : !row
    %s = prim.read @s : !s
    %a = prim.broadcast %r axes [1] : !row -> !batch
    %b = prim.broadcast %s axes [] : !s -> !batch
    %e = math.exp %b : !batch
    %y = arith.addf %a, %e : !batch
    prim.write @y, %y : !batch
  }
}

// CHECK-LABEL: module @gradient_of_a_square_multiplies_once
// CHECK: %[[X:.*]] = prim.read @x
// CHECK-NEXT: prim.read @s
// CHECK-NOT: #rows
// CHECK: %[[SCALE:.*]] = prim.broadcast %{{.*}} axes []
// CHECK-NEXT: %[[Y:.*]] = arith.mulf %[[X]], %[[SCALE]]
// CHECK-NEXT: prim.write @y, %[[Y]]
module @gradient_of_a_square_multiplies_once {
  prim.slot @x input "x" : !batch
  prim.slot @s input "s" : !s
  prim.slot @y output "y" : !batch
  prim.entry train {
    %x = prim.read @x : !batch
    %s = prim.read @s : !s
    %g = prim.broadcast %s axes [] : !s -> !batch
    %a = arith.mulf %g, %x : !batch
    %b = arith.mulf %x, %g : !batch
    %sum = arith.addf %a, %b : !batch
    %y = arith.negf %sum : !batch
    prim.write @y, %y : !batch
  }
}

// CHECK-LABEL: module @division_by_a_bounded_broadcast_multiplies
// CHECK: arith.divf {{.*}} : tensor<4xf32>
// CHECK-NEXT: prim.broadcast
// CHECK-NEXT: arith.mulf
module @division_by_a_bounded_broadcast_multiplies {
  prim.slot @x input "x" : !batch
  prim.slot @r input "r" : !row
  prim.slot @y output "y" : !batch
  prim.entry train {
    %x = prim.read @x : !batch
    %r = prim.read @r : !row
    %root = math.sqrt %r : !row
    %d = prim.broadcast %root axes [1] : !row -> !batch
    %y = arith.divf %x, %d : !batch
    prim.write @y, %y : !batch
  }
}

// CHECK-LABEL: module @softmax_divides_once_a_row
// CHECK: arith.divf {{.*}} : tensor<?xf32, #rows>
// CHECK-NEXT: prim.broadcast
// CHECK-NEXT: arith.mulf
module @softmax_divides_once_a_row {
  prim.slot @x input "x" : !batch
  prim.slot @y output "y" : !batch
  prim.entry train {
    %x = prim.read @x : !batch
    %max = prim.reduce max %x axes [1] : !batch -> !column
    %m = prim.broadcast %max axes [0] : !column -> !batch
    %z = arith.subf %x, %m : !batch
    %e = math.exp %z : !batch
    %sum = prim.reduce sum %e axes [1] : !batch -> !column
    %d = prim.broadcast %sum axes [0] : !column -> !batch
    %y = arith.divf %e, %d : !batch
    prim.write @y, %y : !batch
  }
}

// CHECK-LABEL: module @division_stays_if_the_reciprocal_may_underflow
// CHECK-COUNT-2: arith.divf {{.*}} : tensor<?x4xf32, #rows>
module @division_stays_if_the_reciprocal_may_underflow {
  prim.slot @x input "x" : !batch
  prim.slot @r input "r" : !row
  prim.slot @y output "y" : !batch
  prim.entry train {
    %x = prim.read @x : !batch
    %r = prim.read @r : !row
    %huge0 = arith.constant dense<3.0e38> : !s
    %huge = prim.broadcast %huge0 axes [] : !s -> !batch
    %d = prim.broadcast %r axes [1] : !row -> !batch
    %q = arith.divf %x, %d : !batch
    %y = arith.divf %q, %huge : !batch
    prim.write @y, %y : !batch
  }
}

// CHECK-LABEL: module @small_powers_multiply
// CHECK: %[[X:.*]] = prim.read @x
// CHECK-NEXT: arith.mulf %[[X]], %[[X]]
module @small_powers_multiply {
  prim.slot @x input "x" : !batch
  prim.slot @y output "y" : !batch
  prim.entry train {
    %x = prim.read @x : !batch
    %two0 = arith.constant dense<2.0> : !s
    %two = prim.broadcast %two0 axes [] : !s -> !batch
    %y = math.powf %x, %two : !batch
    prim.write @y, %y : !batch
  }
}

// CHECK-LABEL: module @sum_of_a_broadcast_multiplies
// CHECK: %[[SUM:.*]] = prim.reduce sum {{.*}} : tensor<4xf32> -> tensor<f32>
// CHECK-NEXT: prim.extent rows
// CHECK-NEXT: %[[ROWS:.*]] = arith.sitofp
// CHECK-NEXT: arith.mulf %[[SUM]], %[[ROWS]]
module @sum_of_a_broadcast_multiplies {
  prim.slot @r input "r" : !row
  prim.slot @y output "y" : !s
  prim.entry train {
    %r = prim.read @r : !row
    %b = prim.broadcast %r axes [1] : !row -> !batch
    %y = prim.reduce sum %b axes [0, 1] : !batch -> !s
    prim.write @y, %y : !s
  }
}

// CHECK-LABEL: module @maximum_of_a_broadcast_is_its_input
// CHECK: %[[R:.*]] = prim.read @r
// CHECK-NEXT: prim.write @y, %[[R]]
module @maximum_of_a_broadcast_is_its_input {
  prim.slot @r input "r" : !row
  prim.slot @y output "y" : !row
  prim.entry train {
    %r = prim.read @r : !row
    %b = prim.broadcast %r axes [1] : !row -> !batch
    %y = prim.reduce max %b axes [0] : !batch -> !row
    prim.write @y, %y : !row
  }
}

// CHECK-LABEL: module @views_compose
// CHECK: %[[R:.*]] = prim.read @r
// CHECK-NEXT: prim.broadcast %[[R]] axes [1]
// CHECK-NEXT: prim.write
module @views_compose {
  prim.slot @r input "r" : !row
  prim.slot @y output "y" : !batch
  prim.entry train {
    %r = prim.read @r : !row
    %a = prim.reshape %r : !row -> tensor<2x2xf32>
    %b = prim.reshape %a : tensor<2x2xf32> -> !row
    %c = prim.broadcast %b axes [0] : !row -> tensor<4x1xf32>
    %d = prim.reshape %c : tensor<4x1xf32> -> !row
    %e = prim.broadcast %d axes [0] : !row -> tensor<4x?xf32, #rows>
    %y = prim.broadcast %e axes [1, 0] : tensor<4x?xf32, #rows> -> !batch
    prim.write @y, %y : !batch
  }
}

// CHECK-LABEL: module @slices_see_through_concats
// CHECK: %[[B:.*]] = prim.read @b
// CHECK-NEXT: prim.slice %[[B]] axis 0 from 1
module @slices_see_through_concats {
  prim.slot @a input "a" : !row
  prim.slot @b input "b" : !row
  prim.slot @y output "y" : tensor<2xf32>
  prim.entry train {
    %a = prim.read @a : !row
    %b = prim.read @b : !row
    %ab = prim.concat %a, %b axis 0 : (!row, !row) -> tensor<8xf32>
    %y = prim.slice %ab axis 0 from 5 : tensor<8xf32> -> tensor<2xf32>
    prim.write @y, %y : tensor<2xf32>
  }
}

// CHECK-LABEL: module @padded_gradients_become_one_concat
// CHECK: %[[A:.*]] = prim.read @a
// CHECK-NEXT: %[[B:.*]] = prim.read @b
// CHECK-NEXT: prim.concat %[[A]], %[[B]] axis 0
// CHECK-NEXT: prim.write
module @padded_gradients_become_one_concat {
  prim.slot @a input "a" : !row
  prim.slot @b input "b" : !row
  prim.slot @y output "y" : tensor<8xf32>
  prim.entry train {
    %a = prim.read @a : !row
    %b = prim.read @b : !row
    %zero = arith.constant dense<0.0> : !row
    %left = prim.concat %a, %zero axis 0 : (!row, !row) -> tensor<8xf32>
    %right = prim.concat %zero, %b axis 0 : (!row, !row) -> tensor<8xf32>
    %y = arith.addf %left, %right : tensor<8xf32>
    prim.write @y, %y : tensor<8xf32>
  }
}

// CHECK-LABEL: module @gradient_of_relu_reads_its_result
// CHECK: %[[Y:.*]] = arith.select
// CHECK-NEXT: %[[OFF:.*]] = arith.cmpf ole, %[[Y]],
// CHECK-NEXT: arith.select %[[OFF]],
module @gradient_of_relu_reads_its_result {
  prim.slot @x input "x" : !batch
  prim.slot @g input "g" : !batch
  prim.slot @y output "y" : !batch
  prim.slot @dx output "dx" : !batch
  prim.entry train {
    %x = prim.read @x : !batch
    %g = prim.read @g : !batch
    %zero0 = arith.constant dense<0.0> : !s
    %zero = prim.broadcast %zero0 axes [] : !s -> !batch
    %off = arith.cmpf ole, %x, %zero : !batch
    %y = arith.select %off, %zero, %x : !mask, !batch
    %dx = arith.select %off, %zero, %g : !mask, !batch
    prim.write @y, %y : !batch
    prim.write @dx, %dx : !batch
  }
}

// CHECK-LABEL: module @checks_that_cannot_fail_vanish
// CHECK: prim.entry
// CHECK-NEXT: }
module @checks_that_cannot_fail_vanish {
  prim.slot @r input "r" : !row
  prim.entry train {
    %r = prim.read @r : !row
    %ok = arith.constant dense<true> : tensor<4xi1>
    prim.check %ok, %r "never" : tensor<4xi1>, !row
  }
}
