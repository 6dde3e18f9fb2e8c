// RUN: smallnn-opt %s --split-input-file --snn-split-reductions | FileCheck %s

#gpu = #kernel.target<vector_bytes = 16, registers = 128, fast_bytes = 101376, local_bytes = 101376, threads = 256>

// CHECK-LABEL: module @a_sum_of_a_matrix_goes_row_by_row
// CHECK: %[[SUMS:.*]] = kernel.buffer : <f32[rows]>
// CHECK: kernel.nest (%[[R:.*]]) in [rows]
// CHECK-NEXT: kernel.reduce sum -> f32 (%[[I:.*]]) in [40]
// CHECK-NEXT: kernel.load %{{.*}}[%[[I]], %[[R]]]
// CHECK: kernel.store %{{.*}}, %[[SUMS]][%[[R]]]
// CHECK: kernel.nest () in []
// CHECK-NEXT: kernel.reduce sum -> f32 (%{{.*}}) in [rows]
// CHECK-NEXT: kernel.load %[[SUMS]]
module @a_sum_of_a_matrix_goes_row_by_row attributes {kernel.target = #gpu} {
  kernel.schedule train {
    %x = kernel.slot @x : <f32[40, rows]>
    %sum = kernel.buffer : <f32[]>
    kernel.steps {
      kernel.nest () in [] {
        %0 = kernel.reduce sum -> f32 (%i, %r) in [40, rows] {
          %1 = kernel.load %x[%i, %r] : <f32[40, rows]>
          kernel.yield %1 : f32
        }
        kernel.store %0, %sum[] : <f32[]>
      }
    }
  }
}

// -----

#gpu = #kernel.target<vector_bytes = 16, registers = 128, fast_bytes = 101376, local_bytes = 101376, threads = 256>

// CHECK-LABEL: module @short_rows_are_not_worth_a_barrier
// CHECK: kernel.reduce max -> f32 (%{{.*}}, %{{.*}}) in [rows, 4]
module @short_rows_are_not_worth_a_barrier attributes {kernel.target = #gpu} {
  kernel.schedule train {
    %x = kernel.slot @x : <f32[rows, 4]>
    %max = kernel.buffer : <f32[]>
    kernel.steps {
      kernel.nest () in [] {
        %0 = kernel.reduce max -> f32 (%r, %i) in [rows, 4] {
          %1 = kernel.load %x[%r, %i] : <f32[rows, 4]>
          kernel.yield %1 : f32
        }
        kernel.store %0, %max[] : <f32[]>
      }
    }
  }
}
