// RUN: smallnn-opt %s --split-input-file --verify-diagnostics --snn-expand-optimizer | FileCheck %s

// CHECK-LABEL: module @an_unreached_parameter_is_skipped_whole
// CHECK:         prim.slot @a.grad
// CHECK-NOT:     prim.slot @b.
// CHECK:         prim.slot @a.momentum_buffer state "a.momentum_buffer" : tensor<2xf32>
// CHECK-NEXT:    prim.entry initialize
// CHECK-NEXT:      dense<0.000000e+00>
// CHECK-NEXT:      %[[ZEROS:.*]] = prim.broadcast
// CHECK-NEXT:      prim.write @a.momentum_buffer, %[[ZEROS]]
// CHECK:         prim.entry train
// CHECK:           prim.write @a.momentum_buffer,
// CHECK:           prim.write @a,
// CHECK-NOT:       @b
module @an_unreached_parameter_is_skipped_whole {
  prim.slot @a parameter "a" : tensor<2xf32>
  prim.slot @b parameter "b" : tensor<2xf32>
  prim.slot @a.grad gradient "a" : tensor<2xf32>
  prim.slot @b.grad gradient "b" : tensor<2xf32>
  prim.slot @h hyperparameter "h" : tensor<f64>
  prim.entry initialize {}
  prim.entry train {
    %step = arith.constant dense<0> : tensor<i64>
    %zero = arith.constant dense<0.0> : tensor<2xf32>
    %none = prim.unreached : tensor<2xf32>
    prim.optimize sgd {lr = @h, weight_decay = @h, momentum = @h} step %step
        [@a, @b] by %zero, %none : tensor<2xf32>, tensor<2xf32>
  }
  prim.entry gradients {
    %zero = arith.constant dense<0.0> : tensor<2xf32>
    %none = prim.unreached : tensor<2xf32>
    prim.write @a.grad, %zero : tensor<2xf32>
    prim.write @b.grad, %none : tensor<2xf32>
  }
}

// -----

// CHECK-LABEL: module @adam_takes_one_root_and_one_division_for_each_element
// CHECK:         state "w.exp_avg"
// CHECK-NEXT:    state "w.exp_avg_sq"
// CHECK-NEXT:    prim.entry train
// CHECK:           math.log {{.*}} : tensor<f64>
// CHECK:           math.expm1 {{.*}} : tensor<f32>
// CHECK-NOT:       {{(sqrt|divf).*tensor<2xf32>}}
// CHECK:           math.sqrt {{.*}} : tensor<2xf32>
// CHECK-NOT:       {{sqrt|divf}}
// CHECK:           %[[RATIO:.*]] = arith.divf {{.*}} : tensor<2xf32>
// CHECK-NOT:       {{sqrt|divf}}
// CHECK:           %[[CHANGE:.*]] = arith.mulf %{{.*}}, %[[RATIO]]
// CHECK-NEXT:      %[[NEXT:.*]] = arith.subf %{{.*}}, %[[CHANGE]]
// CHECK-NEXT:      prim.write @w, %[[NEXT]]
module @adam_takes_one_root_and_one_division_for_each_element {
  prim.slot @w parameter "w" : tensor<2xf32>
  prim.slot @h hyperparameter "h" : tensor<f64>
  prim.entry train {
    %step = arith.constant dense<0> : tensor<i64>
    %dw = arith.constant dense<1.0> : tensor<2xf32>
    prim.optimize adam {lr = @h, weight_decay = @h, beta1 = @h, beta2 = @h, eps = @h} step %step
        [@w] by %dw : tensor<2xf32>
  }
}

// -----

// CHECK-LABEL: module @rmsprop_adds_eps_outside_the_root
// CHECK:         state "w.square_avg"
// CHECK-NEXT:    state "w.grad_avg"
// CHECK-NEXT:    prim.entry train
// CHECK:           %[[EPS:.*]] = prim.read @eps
// CHECK:           %[[ROOT:.*]] = math.sqrt
// CHECK-NEXT:      arith.addf %[[ROOT]], %[[EPS]]
module @rmsprop_adds_eps_outside_the_root {
  prim.slot @w parameter "w" : tensor<f64>
  prim.slot @h hyperparameter "h" : tensor<f64>
  prim.slot @eps hyperparameter "eps" : tensor<f64>
  prim.entry train {
    %step = arith.constant dense<0> : tensor<i64>
    %dw = arith.constant dense<1.0> : tensor<f64>
    prim.optimize rmsprop centered {lr = @h, weight_decay = @h, alpha = @h, eps = @eps} step %step
        [@w] by %dw : tensor<f64>
  }
}

// -----

// CHECK-LABEL: module @clipping_takes_one_norm_over_all_types
// CHECK:         prim.reduce sum {{.*}} : tensor<2xf32>
// CHECK:         prim.reduce sum {{.*}} : tensor<3xf64>
// CHECK-NEXT:    %[[SQUARES:.*]] = arith.addf
// CHECK-NEXT:    math.sqrt %[[SQUARES]]
// CHECK-NOT:     math.sqrt
module @clipping_takes_one_norm_over_all_types {
  prim.slot @a parameter "a" : tensor<2xf32>
  prim.slot @b parameter "b" : tensor<3xf64>
  prim.slot @h hyperparameter "h" : tensor<f64>
  prim.entry train {
    %step = arith.constant dense<0> : tensor<i64>
    %da = arith.constant dense<1.0> : tensor<2xf32>
    %db = arith.constant dense<1.0> : tensor<3xf64>
    prim.optimize sgd {lr = @h, weight_decay = @h, clip_norm = @h} step %step
        [@a, @b] by %da, %db : tensor<2xf32>, tensor<3xf64>
  }
}

// -----

module @training_nothing_is_an_error {
  prim.slot @w parameter "w" : tensor<f32>
  prim.slot @h hyperparameter "h" : tensor<f64>
  prim.entry train {
    %step = arith.constant dense<0> : tensor<i64>
    %none = prim.unreached : tensor<f32>
    // expected-error @below {{no gradient reaches any parameter from the loss}}
    prim.optimize sgd {lr = @h, weight_decay = @h} step %step [@w] by %none : tensor<f32>
  }
}
