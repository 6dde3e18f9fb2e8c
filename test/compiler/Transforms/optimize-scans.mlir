// RUN: smallnn-opt %s --pass-pipeline="builtin.module(builtin.module(snn-differentiate, snn-optimize-scans, snn-simplify))" \
// RUN:   | FileCheck %s

#rows = #prim.symbols<rows>
!state = tensor<?x4xf32, #rows>
!series = tensor<?x?x4xf32, #prim.symbols<time, rows>>
!weight = tensor<4x4xf32>
!lengths = tensor<?xi64, #rows>

// CHECK-LABEL: module @a_cell_keeps_one_product_in_each_direction
// CHECK: prim.contract {{.*}} -> tensor<?x?x4xf32
// CHECK: prim.scan carry
// CHECK: prim.contract
// CHECK-NOT: prim.contract
// CHECK: prim.scan reverse carry(%{{[^,]*}} :
// CHECK-NOT: math.tanh
// CHECK: prim.contract
// CHECK-NOT: prim.contract
// CHECK: prim.yield
// CHECK-COUNT-2: prim.contract {{.*}} (tensor<?x?x4xf32, {{.*}}, tensor<?x?x4xf32, {{.*}} -> tensor<4x4xf32>
module @a_cell_keeps_one_product_in_each_direction {
  prim.slot @x input "x" : !series
  prim.slot @h input "h" : !state
  prim.slot @w parameter "w" : !weight
  prim.slot @u parameter "u" : !weight
  prim.entry train {
    %x = prim.read @x : !series
    %start = prim.read @h : !state
    %w = prim.read @w : !weight
    %u = prim.read @u : !weight
    %last = prim.scan carry(%start : !state) over(%x : !series) -> !state {
    ^bb0(%h: !state, %step: !state):
      %fromInput = prim.contract %step [0, 2], %w [1, 2] : (!state, !weight) -> !state
      %fromState = prim.contract %h [0, 2], %u [1, 2] : (!state, !weight) -> !state
      %sum = arith.addf %fromInput, %fromState : !state
      %next = math.tanh %sum : !state
      prim.yield %next : !state
    }
    %dw, %du = prim.grad %last : !state wrt %w, %u : !weight, !weight
    prim.write @w, %dw : !weight
    prim.write @u, %du : !weight
  }
}

// CHECK-LABEL: module @a_product_stays_where_padding_is_skipped
// CHECK-NOT: prim.contract
// CHECK: prim.scan {{.*}}lengths
// CHECK: prim.contract
module @a_product_stays_where_padding_is_skipped {
  prim.slot @x input "x" : !series
  prim.slot @n input "n" : !lengths
  prim.slot @w parameter "w" : !weight
  prim.slot @y output "y" : !series
  prim.entry predict {
    %x = prim.read @x : !series
    %n = prim.read @n : !lengths
    %w = prim.read @w : !weight
    %y = prim.scan over(%x : !series) lengths(%n : !lengths) -> !series {
    ^bb0(%step: !state):
      %product = prim.contract %step [0, 2], %w [1, 2] : (!state, !weight) -> !state
      prim.yield %product : !state
    }
    prim.write @y, %y : !series
  }
}

// CHECK-LABEL: module @a_loss_summed_in_the_loop_leaves_it
// CHECK: %[[ALL:.*]]:2 = prim.scan
// CHECK-NOT: prim.reduce
// CHECK-NOT: math.exp
// CHECK: prim.yield
// CHECK: prim.reduce sum %[[ALL]]#1 axes [0, 1, 2]
module @a_loss_summed_in_the_loop_leaves_it {
  prim.slot @x input "x" : !series
  prim.slot @h input "h" : !state
  prim.slot @loss output "loss" : tensor<f32>
  prim.entry predict {
    %x = prim.read @x : !series
    %start = prim.read @h : !state
    %zero = arith.constant dense<0.0> : tensor<f32>
    %last, %loss, %unused = prim.scan carry(%start, %zero : !state, tensor<f32>) over(%x : !series)
        -> !state, tensor<f32>, !series {
    ^bb0(%h: !state, %total: tensor<f32>, %step: !state):
      %next = arith.mulf %h, %step : !state
      %part = prim.reduce sum %next axes [0, 1] : !state -> tensor<f32>
      %more = arith.addf %total, %part : tensor<f32>
      %power = math.exp %next : !state
      prim.yield %next, %more, %power : !state, tensor<f32>, !state
    }
    prim.write @loss, %loss : tensor<f32>
  }
}
