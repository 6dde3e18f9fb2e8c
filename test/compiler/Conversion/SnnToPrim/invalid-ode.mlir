// RUN: smallnn-opt %s --snn-to-prim --split-input-file --verify-diagnostics

snn.model @without_a_state {
  %x = input "x" : f32[rows, 3]
  %times = arange : f32[5]
  // expected-error @below {{`odeint` needs `%t in %times`, and then `%y = %start` for each state}}
  %path = odeint %t in %times {
    yield %t
  }
}

// -----

snn.model @times_are_a_matrix {
  %x = input "x" : f32[rows, 3]
  %times = arange : f32[5]
  // expected-error @below {{`odeint` needs its times to have one axis, of fixed size, but got f32[rows, 3]}}
  %path = odeint %t in %x, %y = %x {
    yield %y
  }
}

// -----

snn.model @two_slopes_for_one_state {
  %x = input "x" : f32[rows, 3]
  %times = arange : f32[5]
  // expected-error @below {{`odeint` needs one slope for each of its 1 states, but yields 2}}
  %path = odeint %t in %times, %y = %x {
    yield %y, %y
  }
}

// -----

snn.model @slope_of_another_shape {
  %x = input "x" : f32[rows, 3]
  %times = arange : f32[5]
  // expected-error @below {{`odeint` cannot broadcast a slope of f32[5] to [rows, 3]}}
  %path = odeint %t in %times, %y = %x {
    yield %times
  }
}

// -----

snn.model @rows_differ {
  %x = input "x" : f32[rows, 3]
  %times = arange : f32[5]
  // expected-error @below {{`odeint` has `per_row`, but the first axes of f32[rows, 3] and f32[5] differ}}
  %path = odeint %t in %times, %y = %x, %z = %times, per_row = true {
    yield %y, %z
  }
}

// -----

snn.model @stiff_batch_as_one_system {
  %x = input "x" : f32[rows, 3]
  %times = arange : f32[5]
  // expected-error @below {{`odeint` needs systems of fixed size for `stiff`, but has a state of f32[rows, 3]}}
  %path = odeint %t in %times, %y = %x, method = stiff {
    yield %y
  }
}

// -----

snn.model @step_of_zero {
  %x = input "x" : f32[rows, 3]
  %times = arange : f32[5]
  // expected-error @below {{`odeint` needs `step_size` to be above 0}}
  %path = odeint %t in %times, %y = %x, step_size = 0 {
    yield %y
  }
}

// -----

snn.model @body_draws {
  %x = input "x" : f32[rows, 3]
  %times = arange : f32[5]
  // expected-error @below {{`odeint` cannot draw random numbers in its body}}
  %path = odeint %t in %times, %y = %x {
    %slope = dropout %y
    yield %slope
  }
}

// -----

snn.model @rows_are_coupled {
  %x = input "x" : f32[rows, 3]
  %times = arange : f32[5]
  // expected-error @below {{`odeint` has `per_row`, so the slope of a row cannot depend on other rows}}
  %path = odeint %t in %times, %y = %x, per_row = true {
    // expected-note @below {{this combines them}}
    %slope = mean %y
    yield %slope
  }
}

// -----

snn.model @too_many_unknowns {
  %x = input "x" : f32[rows, 300]
  %times = arange : f32[5]
  // expected-error @below {{`odeint` has a system of 300 unknowns, but the limit for `stiff` is 256}}
  %path = odeint %t in %times, %y = %x, method = stiff, per_row = true {
    yield %y
  }
}
