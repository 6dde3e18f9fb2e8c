// RUN: smallnn-opt %s --split-input-file --snn-to-prim | FileCheck %s
// RUN: smallnn-opt %s --split-input-file --snn-to-prim --snn-simplify \
// RUN:   | FileCheck %s --check-prefix=SIMPLE

// SIMPLE-LABEL: module @the_last_layers_state_needs_no_copy
// SIMPLE:       prim.entry predict
// SIMPLE-NOT:     prim.concat
// SIMPLE:         prim.write @top
snn.model @the_last_layers_state_needs_no_copy {
  %x = input "x" : f32[time, rows, 3]
  %y, %h = lstm "lstm" %x, features = 5, layers = 2
  %top = select %h, axis = 0, index = -1
  output "top" %top
}

// -----

// CHECK-LABEL: module @a_layer_in_a_scan_is_read_outside_it
// CHECK:       prim.entry train
// CHECK:         %[[W:.*]] = prim.read @cell.weight
// CHECK:         prim.scan
// CHECK:           prim.contract {{.*}} %[[W]]
// CHECK:         prim.grad {{.*}} wrt %[[W]]
snn.model @a_layer_in_a_scan_is_read_outside_it {
  %x = input "x" : f32[time, rows, 3]
  %y = scan %step in %x {
    %h = linear "cell" %step, features = 2, bias = false
    yield %h
  }
  %loss = mean %y
  sgd %loss
}

// -----

// CHECK-LABEL: module @only_a_convolution_with_few_positions_copies_its_windows
// CHECK:       prim.entry predict
// CHECK:         prim.contract {{.*}} (tensor<?x4x4x1x2x2xf32, #rows>, tensor<2x1x2x2xf32>)
// CHECK:         prim.contract {{.*}} (tensor<?x9x8xf32, #rows>, tensor<9x8xf32>)
snn.model @only_a_convolution_with_few_positions_copies_its_windows {
  %x = input "x" : f32[rows, 1, 5, 5]
  %a = conv "a" %x, features = 2, kernel = 2
  %b = conv "b" %a, features = 9, kernel = 2
  output "b" %b
}

// -----

// CHECK-LABEL: module @only_training_commits_running_statistics
// CHECK:         parameter "norm.num_batches_tracked" : tensor<i64>
// CHECK:       prim.entry train
// CHECK:         prim.write @norm.running_mean
// CHECK:       prim.entry gradients
// CHECK-NOT:     prim.write @norm.running_mean
snn.model @only_training_commits_running_statistics {
  %x = input "x" : f32[rows, 3]
  %y = batch_norm "norm" %x
  %loss = mean %y
  sgd %loss
}

// -----

// CHECK-LABEL: module @groups_count_apart_from_the_random_counter
// CHECK:       prim.entry train
// CHECK:         %[[FIRST:.*]] = prim.read @first.step
// CHECK:         prim.optimize sgd {clip_norm = @clip_norm, lr = @first.lr, {{.*}} step %[[FIRST]] [@a]
// CHECK:         %[[REST:.*]] = prim.read @rest.step
// CHECK:         prim.optimize adam maximize {{.*}} step %[[REST]] [@b]
// CHECK:         prim.write @step
// CHECK:         prim.write @first.step
// CHECK:         prim.write @rest.step
snn.model @groups_count_apart_from_the_random_counter {
  %a = parameter "a" : f32
  %b = parameter "b" : f32
  %loss = mul %a, %b
  sgd "first" %loss, parameters = ["a"], clip_norm = 1
  adam "rest" %loss, maximize = true
}
