// RUN: smallnn-opt %s --split-input-file --snn-block-registers | FileCheck %s

#avx2 = #kernel.target<vector_bytes = 32, registers = 16, fast_bytes = 32768, local_bytes = 524288>

// CHECK-LABEL: module @a_contraction_fills_the_registers_and_starts_from_its_bias
// CHECK: kernel.nest lanes 8 along 0 block [16, 5]
// CHECK-NEXT: %[[BIAS:.*]] = kernel.load
// CHECK-NEXT: %[[SUM:.*]] = kernel.reduce sum from %[[BIAS]]
// CHECK-NOT: arith.addf
// CHECK: kernel.store %[[SUM]]
module @a_contraction_fills_the_registers_and_starts_from_its_bias attributes {kernel.target = #avx2} {
  kernel.schedule train attributes {row_capacity = 64, typical_rows = 64} {
    %w = kernel.slot @w : <f32[25, 64]>
    %b = kernel.slot @b : <f32[25]>
    %x = kernel.buffer {inner_axis = 0, inner_size = 80} : <f32[rows, 64]>
    %z = kernel.buffer {inner_axis = 0, inner_size = 80} : <f32[rows, 25]>
    kernel.steps {
      kernel.nest lanes 8 along 0 (%r, %o) in [rows, 25] {
        %0 = kernel.reduce sum -> f32 (%i) in [64] {
          %1 = kernel.load %x[%r, %i] : <f32[rows, 64]>
          %2 = kernel.load %w[%o, %i] : <f32[25, 64]>
          %3 = arith.mulf %1, %2 : f32
          kernel.yield %3 : f32
        }
        %4 = kernel.load %b[%o] : <f32[25]>
        %5 = arith.addf %0, %4 : f32
        kernel.store %5, %z[%r, %o] : <f32[rows, 25]>
      }
    }
  }
}

// -----

#avx2 = #kernel.target<vector_bytes = 32, registers = 16, fast_bytes = 32768, local_bytes = 524288>

// CHECK-LABEL: module @a_transposing_copy_takes_whole_groups
// CHECK: kernel.nest lanes 8 along 0 block [8, 4]
module @a_transposing_copy_takes_whole_groups attributes {kernel.target = #avx2} {
  kernel.schedule train attributes {row_capacity = 64, typical_rows = 64} {
    %x = kernel.slot @x : <f32[rows, 4]>
    %h = kernel.buffer {inner_axis = 0, inner_size = 80} : <f32[rows, 4]>
    kernel.steps {
      kernel.nest lanes 8 along 0 (%r, %o) in [rows, 4] {
        %0 = kernel.load %x[%r, %o] : <f32[rows, 4]>
        %1 = arith.negf %0 : f32
        kernel.store %1, %h[%r, %o] : <f32[rows, 4]>
      }
    }
  }
}
