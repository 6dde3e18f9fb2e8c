// RUN: smallnn-opt %s --snn-to-prim --split-input-file --verify-diagnostics

snn.model @buffer_with_rows {
  // expected-error @below {{`buffer` needs a fixed shape, but has i64[rows]}}
  %b = buffer "b" : i64[rows]
}

// -----

snn.model @random_integers {
  // expected-error @below {{`buffer` needs a float type for a random initialiser}}
  %b = buffer "b", init = normal : i64
}

// -----

snn.model @assigning_a_parameter {
  %w = parameter "w" : f32[4]
  // expected-error @below {{`assign` needs its first operand to come from `buffer`}}
  assign %w, 0
}

// -----

snn.model @assigning_twice {
  %b = buffer "b" : f32
  // expected-note @below {{it is first set here}}
  assign %b, 0
  // expected-error @below {{`assign` sets the buffer "b" again}}
  assign %b, 1
}

// -----

snn.model @assigning_another_shape {
  %x = input "x" : f32[rows, 4]
  %b = buffer "b" : f32[4]
  // expected-error @below {{`assign` cannot broadcast a value of f32[rows, 4] to [4]}}
  assign %b, %x
}

// -----

snn.model @filling_with_a_tensor {
  // expected-error @below {{`full` needs a scalar, but got f32[2]}}
  %a = full [1, 2] : f32[rows, 2]
}

// -----

snn.model @counting_along_two_axes {
  // expected-error @below {{`arange` needs one axis of f32, f64 or i64}}
  %a = arange : i64[2, 2]
}

// -----

snn.model @drawing_integers_with_rand {
  // expected-error @below {{`rand` needs a float type, but has i64[2]}}
  %a = rand : i64[2]
}

// -----

snn.model @empty_range {
  // expected-error @below {{`randint` needs `high` to be 1 to 4294967296 above `low`, but it is 0}}
  %a = randint low = 3, high = 3 : i64
}

// -----

snn.model @chance_is_a_tensor {
  %x = input "x" : f32[rows, 4]
  // expected-error @below {{`dropout` needs `p` to be a scalar, but got f32[rows, 4]}}
  %a = dropout %x, p = %x
}

// -----

snn.model @groups_with_two_losses {
  // expected-note @below {{the first is here}}
  sgd "a" 1
  // expected-error @below {{`sgd` has a loss of its own, but a model has one}}
  sgd "b" 2
}

// -----

snn.model @two_groups_take_the_rest {
  sgd "a" 1
  // expected-error @below {{`sgd` needs `parameters`, since an earlier optimizer takes the rest}}
  sgd "b" 1
}

// -----

snn.model @group_names_nothing {
  %w = parameter "w" : f32[4]
  // expected-error @below {{`sgd` names "v", but no parameter or layer that can be trained has that name}}
  sgd 1, parameters = ["v"]
}

// -----

snn.model @parameter_in_two_groups {
  %w = parameter "w" : f32[4]
  sgd "a" 1, parameters = ["w"]
  // expected-error @below {{`sgd` names the parameter "w" again}}
  sgd "b" 1, parameters = ["w"]
}
