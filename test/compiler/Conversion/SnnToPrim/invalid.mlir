// RUN: smallnn-opt %s --snn-to-prim --split-input-file --verify-diagnostics

// expected-note @below {{the model is here}}
snn.model @first {}
// expected-error @below {{a file holds one model and nothing else}}
snn.model @second {}

// -----

// expected-error @below {{there is no model here; expected `snn.model @name { ... }`}}
module {}

// -----

// expected-error @below {{the model computes nothing: add an `output`, or an optimizer such as `adam`}}
snn.model @idle {}

// -----

snn.model @two_optimizers {
  // expected-note @below {{the first is here}}
  adam 1
  // expected-error @below {{`sgd` is a second optimizer, so each needs a name}}
  sgd 1
}

// -----

snn.model @loss_is_not_a_scalar {
  %x = input "x" : f32[rows, 4]
  // expected-error @below {{`adam` needs a scalar loss, but got f32[rows, 4]; reduce it with `mean` or `sum`}}
  adam %x
}

// -----

snn.model @everything_is_frozen {
  %w = parameter "w", init = 1, frozen = true : f32
  // expected-error @below {{`adam` has nothing to train}}
  adam %w
}

// -----

snn.model @nesterov_without_momentum {
  // expected-error @below {{`sgd` needs a momentum above 0, and no dampening, for `nesterov`}}
  sgd 1, nesterov = true
}

// -----

snn.model @repeated_input {
  // expected-note @below {{it is first declared here}}
  %x = input "x" : f32[rows, 4]
  // expected-error @below {{`input` declares the input "x" again}}
  %y = input "x" : f32[rows, 4]
}

// -----

snn.model @repeated_layer {
  %x = input "x" : f32[rows, 4]
  // expected-note @below {{it is first declared here}}
  %h = linear "h" %x, features = 1
  // expected-error @below {{`linear` declares the parameter "h.weight" again; to share a weight, declare it once with `parameter` and pass it to `dense`}}
  %g = linear "h" %x, features = 1
}

// -----

snn.model @hyperparameter_of_the_optimizer {
  // expected-note @below {{it is first declared here}}
  %lr = hyperparameter "lr", value = 1
  // expected-error @below {{`adam` declares the hyperparameter "lr" again}}
  adam %lr
}

// -----

snn.model @two_axes_of_rows {
  // expected-error @below {{`input` may have one axis of `rows`, but its type is f32[rows, rows]}}
  %x = input "x" : f32[rows, rows]
}

// -----

snn.model @parameter_with_rows {
  // expected-error @below {{`parameter` needs a float type of fixed shape, but has f32[rows]}}
  %w = parameter "w", init = 0 : f32[rows]
}

// -----

snn.model @values_of_another_shape {
  // expected-error @below {{`parameter` has a list of shape [2] for f32[3]}}
  %w = parameter "w", init = [1, 2] : f32[3]
}

// -----

snn.model @xavier_on_a_vector {
  // expected-error @below {{`parameter` needs two or more axes for a Xavier or Kaiming initialiser, but has f32[3]}}
  %w = parameter "w", init = xavier_normal : f32[3]
}

// -----

snn.model @constant_of_a_value {
  %x = input "x" : f32[rows, 4]
  // expected-error @below {{`constant` needs a number or a list}}
  %c = constant %x
}

// -----

snn.model @constant_with_rows {
  // expected-error @below {{`constant` needs a fixed shape, but has f32[rows]}}
  %c = constant 1 : f32[rows]
}

// -----

snn.model @mixed_floats {
  %x = input "x" : f32[rows, 4]
  %c = constant 1 : f64[4]
  // expected-error @below {{`add` cannot mix f64[4] with f32[rows, 4]; convert one with `cast`}}
  %a = add %x, %c
}

// -----

snn.model @integers_for_floats {
  %y = input "y" : i64[rows]
  // expected-error @below {{`relu` needs f32 or f64, but got i64[rows]; convert it with `cast`}}
  %a = relu %y
}

// -----

snn.model @bools_for_numbers {
  %m = input "m" : bool[rows]
  // expected-error @below {{`add` needs f32, f64 or i64, but got bool[rows]}}
  %a = add %m, 1
}

// -----

snn.model @floats_for_bools {
  %x = input "x" : f32[rows, 4]
  // expected-error @below {{`where` needs bool, but got f32[rows, 4]}}
  %a = where %x, 1, 0
}

// -----

snn.model @fraction_for_integers {
  %y = input "y" : i64[rows]
  // expected-error @below {{`add` cannot use 0.5 as an i64}}
  %a = add %y, 0.5
}

// -----

snn.model @number_for_bools {
  // expected-error @below {{`logical_not` cannot use 2 as a bool, which is 0 or 1}}
  %a = logical_not 2
}

// -----

snn.model @shapes_do_not_broadcast {
  %x = input "x" : f32[rows, 4]
  %c = constant 1 : f32[3, 4]
  // expected-error @below {{`mul` cannot broadcast [rows, 4] with [3, 4]: rows is not 3}}
  %a = mul %x, %c
}

// -----

snn.model @broadcast_is_too_large {
  %a = input "a" : f32[100000, 1]
  %b = input "b" : f32[100000]
  // expected-error @below {{a tensor of shape [100000, 100000] is over the limit}}
  %c = mse %a, %b
}

// -----

snn.model @weight_is_too_large {
  %x = input "x" : f32[rows, 4]
  // expected-error @below {{a tensor of shape [100000000, 4] is over the limit}}
  %h = linear "h" %x, features = 1e8
}

// -----

snn.model @linear_over_rows {
  %x = input "x" : f32[rows]
  // expected-error @below {{`linear` needs axis -1 to have a fixed size, but got f32[rows]}}
  %h = linear "h" %x, features = 1
}

// -----

snn.model @initialiser_of_no_bias {
  %x = input "x" : f32[rows, 4]
  // expected-error @below {{`linear` has `bias_init`, but no bias}}
  %h = linear "h" %x, features = 1, bias = false, bias_init = zeros
}

// -----

snn.model @weight_is_not_a_matrix {
  %x = input "x" : f32[rows, 4]
  // expected-error @below {{`dense` needs a weight of shape [out, in], but got f32[2]}}
  %h = dense %x, [1, 2]
}

// -----

snn.model @weight_of_another_width {
  %x = input "x" : f32[rows, 4]
  // expected-error @below {{`dense` has an input of 4 features, but a weight of 3 columns}}
  %h = dense %x, [[1, 2, 3]]
}

// -----

snn.model @bias_of_another_width {
  %x = input "x" : f32[rows, 4]
  // expected-error @below {{`dense` needs a bias of shape [1], but got f32[2]}}
  %h = dense %x, [[1, 2, 3, 4]], [1, 2]
}

// -----

snn.model @matmul_of_another_depth {
  %x = input "x" : f32[rows, 4]
  // expected-error @below {{`matmul` cannot multiply f32[rows, 4] by f32[rows, 4]: 4 is not rows}}
  %h = matmul %x, %x
}

// -----

snn.model @gradient_of_a_literal {
  %x = input "x" : f32[rows, 4]
  // expected-error @below {{`grad` cannot differentiate with respect to a literal}}
  %g = grad %x, 1
}

// -----

snn.model @concat_of_other_shapes {
  %x = input "x" : f32[rows, 4]
  // expected-error @below {{`concat` cannot join f32[rows, 4] and f32[1, 2] along axis 1}}
  %c = concat %x, [[1, 2]]
}

// -----

snn.model @slice_past_the_end {
  %x = input "x" : f32[rows, 4]
  // expected-error @below {{`slice` cannot take 2:5 from an axis of size 4}}
  %s = slice %x, start = 2, end = 5
}

// -----

snn.model @reshape_loses_elements {
  %x = input "x" : f32[rows, 4]
  // expected-error @below {{`reshape` cannot regroup f32[rows, 4] as [rows, 3, -1]}}
  %r = reshape %x, shape = [rows, 3, -1]
}

// -----

snn.model @reshape_crosses_rows {
  %x = input "x" : f32[rows, 4]
  // expected-error @below {{`reshape` cannot regroup f32[rows, 4] as [4, rows]; `rows` and `time` must stay}}
  %r = reshape %x, shape = [4, rows]
}

// -----

snn.model @transpose_omits_an_axis {
  %x = input "x" : f32[rows, 4]
  // expected-error @below {{`transpose` names 1 of the 2 axes of f32[rows, 4]}}
  %t = transpose %x, axes = [1]
}

// -----

snn.model @axis_out_of_range {
  %x = input "x" : f32[rows, 4]
  // expected-error @below {{`softmax` needs axis 2, but f32[rows, 4] has 2 axes}}
  %s = softmax %x, axis = 2
}

// -----

snn.model @repeated_axis {
  %x = input "x" : f32[rows, 4]
  // expected-error @below {{`sum` names axis 1 twice}}
  %s = sum %x, axes = [1, -1]
}

// -----

snn.model @binary_target_does_not_broadcast {
  %p = input "p" : f32[rows, 1]
  %t = input "t" : f32[rows]
  // expected-error @below {{`bce` needs a target of f32[rows, 1] or a scalar, but got f32[rows]}}
  %l = bce %p, %t
}

// -----

snn.model @labels_in_a_column {
  %x = input "x" : f32[rows, 4]
  %y = input "y" : i64[rows, 1]
  // expected-error @below {{`cross_entropy` needs labels of i64[rows] or probabilities of f32[rows, 4], but got i64[rows, 1]}}
  %l = cross_entropy %x, %y
}

// -----

snn.model @too_few_class_weights {
  %x = input "x" : f32[rows, 4]
  %y = input "y" : i64[rows]
  // expected-error @below {{`cross_entropy` has 4 classes, but weights of f32[2]}}
  %l = cross_entropy %x, %y, [1, 2]
}

// -----

snn.model @ignoring_probabilities {
  %x = input "x" : f32[rows, 4]
  // expected-error @below {{`cross_entropy` has `ignore_index`, but its target holds probabilities, not labels}}
  %l = cross_entropy %x, %x, ignore_index = 0
}
