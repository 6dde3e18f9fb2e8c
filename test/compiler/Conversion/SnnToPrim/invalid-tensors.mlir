// RUN: smallnn-opt %s --snn-to-prim --split-input-file --verify-diagnostics

snn.model @power_of_two_integers {
  %i = input "i" : i64[rows]
  // expected-error @below {{`pow` needs a number from 0 to 64 as the power of an i64}}
  %a = pow %i, %i
}

// -----

snn.model @position_past_the_end {
  %x = input "x" : f32[rows, 4]
  // expected-error @below {{`select` cannot take position 4 of an axis of size 4}}
  %a = select %x, index = 4
}

// -----

snn.model @expanding_a_wide_axis {
  %x = input "x" : f32[rows, 4]
  // expected-error @below {{`expand` cannot broadcast a tensor of f32[rows, 4] to [rows, 8]}}
  %a = expand %x, shape = [rows, 8]
}

// -----

snn.model @flipping_rows {
  %x = input "x" : f32[rows, 4]
  // expected-error @below {{`flip` needs axis 0 to have a fixed size}}
  %a = flip %x, axes = 0
}

// -----

snn.model @huge_tiling {
  %x = input "x" : f32[rows, 4]
  // expected-error @below {{is over the limit of 268435456 elements}}
  %a = tile %x, repeats = [1e15]
}

// -----

snn.model @odd_number_of_widths {
  %x = input "x" : f32[rows, 4]
  // expected-error @below {{`pad` needs two widths for each axis, but has 1}}
  %a = pad %x, widths = [1]
}

// -----

snn.model @cutting_everything {
  %x = input "x" : f32[rows, 4]
  // expected-error @below {{`pad` cuts away all of an axis of size 4}}
  %a = pad %x, widths = [-2, -2]
}

// -----

snn.model @reflecting_too_far {
  %x = input "x" : f32[rows, 4]
  // expected-error @below {{`pad` cannot take a reflect margin of 4 from an axis of size 4}}
  %a = pad %x, widths = [4, 0], mode = reflect
}

// -----

snn.model @floats_for_indices {
  %x = input "x" : f32[rows, 4]
  // expected-error @below {{`gather` needs i64 indices, but got f32[rows, 4]}}
  %a = gather %x, %x
}

// -----

snn.model @indices_of_another_rank {
  %x = input "x" : f32[rows, 4]
  %i = input "i" : i64[rows]
  // expected-error @below {{`gather` cannot index f32[rows, 4] with i64[rows] along axis 1}}
  %a = gather %x, %i
}

// -----

snn.model @scatter_of_another_rank {
  %x = input "x" : f32[rows, 4]
  %i = input "i" : i64[rows]
  // expected-error @below {{`scatter` cannot put f32 into f32[rows, 4] at i64[rows] along axis 1}}
  %a = scatter %x, %i, 0
}

// -----

snn.model @too_few_terms {
  %x = input "x" : f32[rows, 4]
  // expected-error @below {{`einsum` has 1 terms for 2 operands}}
  %a = einsum "ij" %x, %x
}

// -----

snn.model @term_of_another_rank {
  %x = input "x" : f32[rows, 4]
  // expected-error @below {{`einsum` cannot label the axes of f32[rows, 4] with `ijk`}}
  %a = einsum "ijk" %x
}

// -----

snn.model @unknown_output_label {
  %x = input "x" : f32[rows, 4]
  // expected-error @below {{`einsum` needs its output to name axes of the operands}}
  %a = einsum "ij->k" %x
}

// -----

snn.model @probabilities_for_nll {
  %x = input "x" : f32[rows, 4]
  // expected-error @below {{`nll` needs labels of i64[rows], but got f32[rows, 4]}}
  %a = nll %x, %x
}
