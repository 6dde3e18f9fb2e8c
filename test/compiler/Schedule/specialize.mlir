// RUN: smallnn-opt %s --pass-pipeline="builtin.module(builtin.module(snn-specialize))" \
// RUN:   | FileCheck %s --implicit-check-not=kernel.schedule

#avx2 = #kernel.target<vector_bytes = 32, registers = 16, fast_bytes = 32768, local_bytes = 524288>

// CHECK-LABEL: module @small_weights_get_a_short_and_a_tiled_schedule
// CHECK: kernel.schedule train attributes {max_rows = 8 : i64, row_capacity = 8 : i64}
// CHECK: kernel.schedule train attributes {row_capacity = 64 : i64, typical_rows = 64 : i64}
// CHECK-LABEL: module @large_weights_also_keep_middling_batches_whole
// CHECK: kernel.schedule train attributes {max_rows = 8 : i64
// CHECK: kernel.schedule train attributes {max_rows = 128 : i64, row_capacity = 128 : i64
// CHECK: kernel.schedule train attributes {row_capacity = {{[0-9]+}} : i64
// CHECK-LABEL: module @pairs_of_rows_are_never_tiled
// CHECK: kernel.schedule train attributes {max_rows = 32768 : i64, typical_rows = 64 : i64}

module @small_weights_get_a_short_and_a_tiled_schedule attributes {kernel.target = #avx2} {
  prim.slot @w parameter "w" : tensor<8xf32>
  kernel.schedule train {
    %w = kernel.slot @w : <f32[8]>
    kernel.steps {
      kernel.nest (%r) in [rows] {
        %0 = kernel.load %w[0] : <f32[8]>
      }
    }
  }
}

module @large_weights_also_keep_middling_batches_whole attributes {kernel.target = #avx2} {
  prim.slot @w parameter "w" : tensor<100000xf32>
  kernel.schedule train {
    %w = kernel.slot @w : <f32[100000]>
    kernel.steps {
      kernel.nest (%r) in [rows] {
        %0 = kernel.load %w[0] : <f32[100000]>
      }
    }
  }
}

module @pairs_of_rows_are_never_tiled attributes {kernel.target = #avx2} {
  prim.slot @w parameter "w" : tensor<8xf32>
  kernel.schedule train {
    %w = kernel.slot @w : <f32[8]>
    kernel.steps {
      kernel.nest (%r, %s) in [rows, rows] {
        %0 = kernel.load %w[0] : <f32[8]>
      }
    }
  }
}

// CHECK-LABEL: module @a_limited_loop_with_a_result_for_all_rows_is_never_tiled
// CHECK: kernel.schedule train attributes {max_rows = 64 : i64, row_capacity = 64 : i64
// CHECK: kernel.schedule train attributes {max_rows = 32768 : i64, typical_rows = 64 : i64}
module @a_limited_loop_with_a_result_for_all_rows_is_never_tiled attributes {kernel.target = #avx2} {
  kernel.schedule train {
    %limit = kernel.buffer : <i64[]>
    %times = kernel.buffer : <f32[tape]>
    kernel.steps {
      kernel.loop limit %limit : !kernel.buffer<i64[]> (%t) in [tape] {
        kernel.nest () in [] {
          %0 = arith.constant 1.0 : f32
          kernel.store %0, %times[%t] : <f32[tape]>
        }
      }
      kernel.nest (%t) in [tape] {
        %0 = kernel.load %times[%t] : <f32[tape]>
      }
    }
  }
}

// CHECK-LABEL: module @reused_weights_get_two_short_schedules_and_a_smaller_tile
// CHECK: kernel.schedule train attributes {max_rows = 4 : i64, row_capacity = 4 : i64}
// CHECK: kernel.schedule train attributes {max_rows = 8 : i64, row_capacity = 8 : i64
// CHECK: kernel.schedule train attributes {row_capacity = 32 : i64
module @reused_weights_get_two_short_schedules_and_a_smaller_tile
    attributes {kernel.target = #avx2} {
  prim.slot @w parameter "w" : tensor<8xf32>
  kernel.schedule train {
    %w = kernel.slot @w : <f32[8]>
    %sums = kernel.buffer : <f32[rows, 300]>
    kernel.steps {
      kernel.nest (%r, %p) in [rows, 300] {
        %0 = kernel.reduce sum -> f32 (%i) in [8] {
          %1 = kernel.load %w[%i] : <f32[8]>
          %2 = arith.mulf %1, %1 : f32
          kernel.yield %2 : f32
        }
        kernel.store %0, %sums[%r, %p] : <f32[rows, 300]>
      }
    }
  }
}
