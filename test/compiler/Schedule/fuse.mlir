// RUN: smallnn-opt %s --split-input-file --snn-fuse | FileCheck %s

#avx2 = #kernel.target<vector_bytes = 32, registers = 16, fast_bytes = 32768, local_bytes = 524288>

// CHECK-LABEL: module @an_epilogue_joins_its_contraction
// CHECK: kernel.buffer
// CHECK-NOT: kernel.buffer
// CHECK: %[[Z:.*]] = kernel.reduce
// CHECK-NOT: kernel.nest
// CHECK: arith.negf %[[Z]]
// CHECK-NEXT: kernel.store
// CHECK-NOT: kernel.store
module @an_epilogue_joins_its_contraction attributes {kernel.target = #avx2} {
  kernel.schedule train {
    %x = kernel.slot @x : <f32[rows, 4]>
    %w = kernel.slot @w : <f32[8, 4]>
    %z = kernel.buffer : <f32[rows, 8]>
    %h = kernel.buffer : <f32[rows, 8]>
    kernel.steps {
      kernel.nest (%r, %o) in [rows, 8] {
        %0 = kernel.reduce sum -> f32 (%i) in [4] {
          %1 = kernel.load %x[%r, %i] : <f32[rows, 4]>
          %2 = kernel.load %w[%o, %i] : <f32[8, 4]>
          %3 = arith.mulf %1, %2 : f32
          kernel.yield %3 : f32
        }
        kernel.store %0, %z[%r, %o] : <f32[rows, 8]>
      }
      kernel.nest (%r, %o) in [rows, 8] {
        %0 = kernel.load %z[%r, %o] : <f32[rows, 8]>
        %1 = arith.negf %0 : f32
        kernel.store %1, %h[%r, %o] : <f32[rows, 8]>
      }
    }
  }
}

// -----

#avx2 = #kernel.target<vector_bytes = 32, registers = 16, fast_bytes = 32768, local_bytes = 524288>

// CHECK-LABEL: module @a_polynomial_keeps_its_own_loop
// CHECK: kernel.reduce
// CHECK: kernel.nest
// CHECK: math.tanh
module @a_polynomial_keeps_its_own_loop attributes {kernel.target = #avx2} {
  kernel.schedule train {
    %x = kernel.slot @x : <f32[rows, 4]>
    %w = kernel.slot @w : <f32[8, 4]>
    %z = kernel.buffer : <f32[rows, 8]>
    %h = kernel.buffer : <f32[rows, 8]>
    kernel.steps {
      kernel.nest (%r, %o) in [rows, 8] {
        %0 = kernel.reduce sum -> f32 (%i) in [4] {
          %1 = kernel.load %x[%r, %i] : <f32[rows, 4]>
          %2 = kernel.load %w[%o, %i] : <f32[8, 4]>
          %3 = arith.mulf %1, %2 : f32
          kernel.yield %3 : f32
        }
        kernel.store %0, %z[%r, %o] : <f32[rows, 8]>
      }
      kernel.nest (%r, %o) in [rows, 8] {
        %0 = kernel.load %z[%r, %o] : <f32[rows, 8]>
        %1 = math.tanh %0 : f32
        kernel.store %1, %h[%r, %o] : <f32[rows, 8]>
      }
    }
  }
}

// -----

#avx2 = #kernel.target<vector_bytes = 32, registers = 16, fast_bytes = 32768, local_bytes = 524288>

// CHECK-LABEL: module @a_value_with_one_reader_is_computed_there
// CHECK: kernel.nest (%[[R:.*]]) in [rows] {
// CHECK-NEXT: kernel.reduce sum -> f32 (%[[I:.*]]) in [4] {
// CHECK-NEXT: kernel.load %{{.*}}[%[[R]], %[[I]] + 2]
// CHECK-NEXT: math.exp
module @a_value_with_one_reader_is_computed_there attributes {kernel.target = #avx2} {
  kernel.schedule train {
    %x = kernel.slot @x : <f32[rows, 8]>
    %e = kernel.buffer : <f32[rows, 8]>
    %s = kernel.buffer : <f32[rows]>
    kernel.steps {
      kernel.nest (%r, %o) in [rows, 8] {
        %0 = kernel.load %x[%r, %o] : <f32[rows, 8]>
        %1 = math.exp %0 : f32
        kernel.store %1, %e[%r, %o] : <f32[rows, 8]>
      }
      kernel.nest (%r) in [rows] {
        %0 = kernel.reduce sum -> f32 (%i) in [4] {
          %1 = kernel.load %e[%r, %i + 2] : <f32[rows, 8]>
          kernel.yield %1 : f32
        }
        kernel.store %0, %s[%r] : <f32[rows]>
      }
    }
  }
}

// -----

#avx2 = #kernel.target<vector_bytes = 32, registers = 16, fast_bytes = 32768, local_bytes = 524288>

// CHECK-LABEL: module @an_operand_of_a_contraction_is_not_recomputed
// CHECK: math.exp
// CHECK: kernel.nest
// CHECK: kernel.reduce
module @an_operand_of_a_contraction_is_not_recomputed attributes {kernel.target = #avx2} {
  kernel.schedule train {
    %x = kernel.slot @x : <f32[rows, 4]>
    %w = kernel.slot @w : <f32[8, 4]>
    %e = kernel.buffer : <f32[rows, 4]>
    %z = kernel.buffer : <f32[rows, 8]>
    kernel.steps {
      kernel.nest (%r, %o) in [rows, 4] {
        %0 = kernel.load %x[%r, %o] : <f32[rows, 4]>
        %1 = math.exp %0 : f32
        kernel.store %1, %e[%r, %o] : <f32[rows, 4]>
      }
      kernel.nest (%r, %o) in [rows, 8] {
        %0 = kernel.reduce sum -> f32 (%i) in [4] {
          %1 = kernel.load %e[%r, %i] : <f32[rows, 4]>
          %2 = kernel.load %w[%o, %i] : <f32[8, 4]>
          %3 = arith.mulf %1, %2 : f32
          kernel.yield %3 : f32
        }
        kernel.store %0, %z[%r, %o] : <f32[rows, 8]>
      }
    }
  }
}

// -----

#avx2 = #kernel.target<vector_bytes = 32, registers = 16, fast_bytes = 32768, local_bytes = 524288>

// CHECK-LABEL: module @an_update_waits_for_the_readers_of_its_weights
// CHECK: kernel.reduce
// CHECK: kernel.nest commits
// CHECK-NEXT: kernel.load %[[W:.*]][
// CHECK-NEXT: %[[NEW:.*]] = arith.negf
// CHECK-NEXT: kernel.store %[[NEW]], %[[W]]
module @an_update_waits_for_the_readers_of_its_weights attributes {kernel.target = #avx2} {
  kernel.schedule train {
    %x = kernel.slot @x : <f32[rows, 4]>
    %w = kernel.slot @w : <f32[8, 4]>
    %new = kernel.buffer : <f32[8, 4]>
    %z = kernel.buffer : <f32[rows, 8]>
    kernel.steps {
      kernel.nest (%o, %i) in [8, 4] {
        %0 = kernel.load %w[%o, %i] : <f32[8, 4]>
        %1 = arith.negf %0 : f32
        kernel.store %1, %new[%o, %i] : <f32[8, 4]>
      }
      kernel.nest (%r, %o) in [rows, 8] {
        %0 = kernel.reduce sum -> f32 (%i) in [4] {
          %1 = kernel.load %x[%r, %i] : <f32[rows, 4]>
          %2 = kernel.load %w[%o, %i] : <f32[8, 4]>
          %3 = arith.mulf %1, %2 : f32
          kernel.yield %3 : f32
        }
        kernel.store %0, %z[%r, %o] : <f32[rows, 8]>
      }
      kernel.nest commits (%o, %i) in [8, 4] {
        %0 = kernel.load %new[%o, %i] : <f32[8, 4]>
        kernel.store %0, %w[%o, %i] : <f32[8, 4]>
      }
    }
  }
}

// -----

#avx2 = #kernel.target<vector_bytes = 32, registers = 16, fast_bytes = 32768, local_bytes = 524288>

// CHECK-LABEL: module @a_value_is_not_computed_after_its_operand_has_changed
// CHECK: arith.negf
// CHECK: kernel.store %{{.*}}[%{{.*}} + 1]
module @a_value_is_not_computed_after_its_operand_has_changed attributes {kernel.target = #avx2} {
  kernel.schedule train {
    %carried = kernel.buffer : <f32[8]>
    %negated = kernel.buffer : <f32[8]>
    %y = kernel.slot @y : <f32[8]>
    kernel.steps {
      kernel.nest (%i) in [8] {
        %0 = kernel.load %carried[%i] : <f32[8]>
        %1 = arith.negf %0 : f32
        kernel.store %1, %negated[%i] : <f32[8]>
      }
      kernel.nest (%i) in [7] {
        %0 = arith.constant 0.0 : f32
        kernel.store %0, %carried[%i + 1] : <f32[8]>
      }
      kernel.nest (%i) in [8] {
        %0 = kernel.load %negated[%i] : <f32[8]>
        kernel.store %0, %y[%i] : <f32[8]>
      }
    }
  }
}

// -----

#avx2 = #kernel.target<vector_bytes = 32, registers = 16, fast_bytes = 32768, local_bytes = 524288>

// CHECK-LABEL: module @the_pieces_of_a_concatenation_share_a_nest
// CHECK: kernel.nest
// CHECK-NOT: kernel.nest
module @the_pieces_of_a_concatenation_share_a_nest attributes {kernel.target = #avx2} {
  kernel.schedule train {
    %x = kernel.slot @x : <f32[8]>
    %common = kernel.buffer : <f32[8]>
    %joined = kernel.buffer : <f32[16]>
    kernel.steps {
      kernel.nest (%i) in [8] {
        %0 = kernel.load %x[%i] : <f32[8]>
        kernel.store %0, %common[%i] : <f32[8]>
      }
      kernel.nest (%i) in [8] {
        %0 = kernel.load %common[%i] : <f32[8]>
        kernel.store %0, %joined[%i] : <f32[16]>
      }
      kernel.nest (%i) in [8] {
        %0 = kernel.load %common[%i] : <f32[8]>
        kernel.store %0, %joined[%i + 8] : <f32[16]>
      }
    }
  }
}
