// RUN: smallnn-opt %s --split-input-file --snn-to-prim | FileCheck %s
// A module of primitives passes through.
// RUN: smallnn-opt %s --split-input-file --snn-to-prim --snn-to-prim | FileCheck %s

// CHECK-LABEL: module @each_entry_has_what_it_needs
// CHECK:         prim.slot @unused input "unused" : tensor<?xi1, #rows>
// CHECK:         prim.slot @out.weight parameter "out.weight" : tensor<3x4xf32>
// CHECK:         prim.slot @lr hyperparameter "lr" : tensor<f64>
// CHECK:         prim.slot @out.weight.grad gradient "out.weight" : tensor<3x4xf32>
// CHECK-NOT:     prim.read @unused

// CHECK:       prim.entry train
// CHECK:         %[[SEED:.*]] = prim.read @seed
// CHECK:         %[[COUNTER:.*]] = prim.read @step
// CHECK:         prim.random %[[SEED]], %[[COUNTER]] stream [[STREAM:[0-9]+]]
// CHECK:         %[[W:.*]] = prim.read @out.weight
// CHECK:         prim.check
// CHECK:         %[[LOSS:.*]] = arith.divf
// CHECK:         %[[WIDE:.*]] = arith.extf %[[LOSS]]
// CHECK:         %[[ROWS:.*]] = arith.sitofp
// CHECK:         %[[SHARE:.*]] = arith.mulf %[[WIDE]], %[[ROWS]]
// CHECK:         %[[OLD:.*]] = prim.read @loss_sum
// CHECK:         %[[SUM:.*]] = arith.addf %[[OLD]], %[[SHARE]]
// CHECK:         prim.write @loss_sum, %[[SUM]]
// CHECK:         %[[STEP:.*]] = prim.read @step
// CHECK:         %[[DW:.*]] = prim.grad %[[LOSS]] : tensor<f32> wrt %[[W]] :
// CHECK:         prim.optimize sgd {{.*}} step %[[STEP]] [@out.weight] by %[[DW]]
// CHECK:         %[[NEXT:.*]] = arith.addi %[[STEP]]
// CHECK:         prim.write @step, %[[NEXT]]

// CHECK:       prim.entry gradients
// CHECK:         prim.random {{.*}} stream [[STREAM]]
// CHECK:         prim.write @loss_sum
// CHECK-NEXT:    %[[DW:.*]] = prim.grad
// CHECK-NEXT:    prim.write @out.weight.grad, %[[DW]]
// CHECK-NEXT:  }

// CHECK:       prim.entry evaluate
// CHECK-NOT:     prim.random
// CHECK:         prim.check
// CHECK:         prim.write @loss_sum
// CHECK-NEXT:  }

// CHECK:       prim.entry predict
// CHECK-NEXT:    prim.read @x
// CHECK-NEXT:    prim.read @out.weight
// CHECK-NEXT:    %[[LOGITS:.*]] = prim.contract
// CHECK-NEXT:    prim.write @logits, %[[LOGITS]]
// CHECK-NEXT:  }
snn.model @each_entry_has_what_it_needs {
  %x = input "x" : f32[rows, 4]
  %y = input "y" : i64[rows]
  %unused = input "unused" : bool[rows]
  %kept = dropout %x
  %logits = linear "out" %kept, features = 3, bias = false
  output "logits" %logits
  %loss = cross_entropy %logits, %y
  sgd %loss
}

// -----

// CHECK-LABEL: module @a_model_without_an_optimizer_only_predicts
// CHECK:         prim.slot @x input "x"
// CHECK-NEXT:    prim.slot @[[OUTPUT:x_0]] output "x"
// CHECK-NEXT:    prim.entry initialize
// CHECK-NOT:     prim.entry
// CHECK:         prim.entry predict
// CHECK:           prim.write @[[OUTPUT]]
snn.model @a_model_without_an_optimizer_only_predicts {
  %x = input "x" : f32[rows]
  output "x" %x
}

// -----

// CHECK-LABEL: module @a_shared_weight_trains_once_and_a_frozen_one_never
// CHECK-NOT:     gradient "frozen
// CHECK:         prim.optimize adam amsgrad {{.*}} [@shared] by
// CHECK-NOT:     prim.entry predict
snn.model @a_shared_weight_trains_once_and_a_frozen_one_never {
  %x = input "x" : f32[rows, 2]
  %w = parameter "shared", init = ones : f32[2, 2]
  %a = dense %x, %w
  %b = linear "frozen" %a, features = 2, frozen = true
  %c = dense %b, %w
  %loss = mean %c
  adam %loss, amsgrad = true
}

// -----

// CHECK-LABEL: module @zero_momentum_has_no_slot
// CHECK:         prim.optimize sgd {clip_norm = @clip_norm, lr = @lr, weight_decay = @weight_decay}
snn.model @zero_momentum_has_no_slot {
  %w = parameter "w", init = 1 : f32
  sgd %w, momentum = 0, dampening = 0.5, clip_norm = 2
}
