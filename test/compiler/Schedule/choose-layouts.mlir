// RUN: smallnn-opt %s --split-input-file --snn-choose-layouts | FileCheck %s

#avx2 = #kernel.target<vector_bytes = 32, registers = 16, fast_bytes = 32768, local_bytes = 524288>

// CHECK-LABEL: module @a_narrow_layer_on_many_rows_has_lanes_over_rows
// CHECK: %[[COPY:.*]] = kernel.buffer {inner_axis = 0 : i64, inner_size = 80 : i64} : <f32[rows, 32]>
// CHECK: kernel.nest lanes 8 along 0 (%{{.*}}) in [rows, 32]
// CHECK:   kernel.store %{{.*}}, %[[COPY]]
// CHECK: kernel.nest lanes 8 along 0 (%{{.*}}) in [rows, 9]
// CHECK:   kernel.load %[[COPY]]
module @a_narrow_layer_on_many_rows_has_lanes_over_rows attributes {kernel.target = #avx2} {
  kernel.schedule train attributes {row_capacity = 64, typical_rows = 64} {
    %x = kernel.slot @x : <f32[rows, 32]>
    %w = kernel.slot @w : <f32[9, 32]>
    %z = kernel.buffer : <f32[rows, 9]>
    kernel.steps {
      kernel.nest (%r, %o) in [rows, 9] {
        %0 = kernel.reduce sum -> f32 (%i) in [32] {
          %1 = kernel.load %x[%r, %i] : <f32[rows, 32]>
          %2 = kernel.load %w[%o, %i] : <f32[9, 32]>
          %3 = arith.mulf %1, %2 : f32
          kernel.yield %3 : f32
        }
        kernel.store %0, %z[%r, %o] : <f32[rows, 9]>
      }
    }
  }
}

// -----

#avx2 = #kernel.target<vector_bytes = 32, registers = 16, fast_bytes = 32768, local_bytes = 524288>

// CHECK-LABEL: module @one_row_reads_wide_weights_where_they_lie
// CHECK-NOT: kernel.nest
// CHECK: kernel.steps
// CHECK-NEXT: kernel.nest
// CHECK-NEXT: kernel.reduce sum -> f32 lanes 8 along 0
// CHECK-NOT: kernel.nest
module @one_row_reads_wide_weights_where_they_lie attributes {kernel.target = #avx2} {
  kernel.schedule train attributes {max_rows = 8, row_capacity = 8} {
    %x = kernel.slot @x : <f32[rows, 256]>
    %w = kernel.slot @w : <f32[64, 256]>
    %z = kernel.buffer : <f32[rows, 64]>
    kernel.steps {
      kernel.nest (%r, %o) in [rows, 64] {
        %0 = kernel.reduce sum -> f32 (%i) in [256] {
          %1 = kernel.load %x[%r, %i] : <f32[rows, 256]>
          %2 = kernel.load %w[%o, %i] : <f32[64, 256]>
          %3 = arith.mulf %1, %2 : f32
          kernel.yield %3 : f32
        }
        kernel.store %0, %z[%r, %o] : <f32[rows, 64]>
      }
    }
  }
}

// -----

#avx2 = #kernel.target<vector_bytes = 32, registers = 16, fast_bytes = 32768, local_bytes = 524288>

// CHECK-LABEL: module @narrow_state_is_packed_for_the_call
// CHECK: %[[PACKED:.*]] = kernel.buffer {inner_axis = 0 : i64, inner_size = 32 : i64} : <f32[30, 2]>
// CHECK: %[[W:.*]] = kernel.slot @w
// CHECK: kernel.store %{{.*}}, %[[PACKED]]
// CHECK: kernel.steps
// CHECK: kernel.nest commits lanes 8 along 0
// CHECK: kernel.store %{{.*}}, %[[PACKED]]
// CHECK: kernel.store %{{.*}}, %[[W]]
module @narrow_state_is_packed_for_the_call attributes {kernel.target = #avx2} {
  kernel.schedule train attributes {max_rows = 8, row_capacity = 8} {
    %w = kernel.slot @w : <f32[30, 2]>
    kernel.steps {
      kernel.nest commits (%o, %i) in [30, 2] {
        %0 = kernel.load %w[%o, %i] : <f32[30, 2]>
        %1 = math.sqrt %0 : f32
        kernel.store %1, %w[%o, %i] : <f32[30, 2]>
      }
    }
  }
}

// -----

#avx2 = #kernel.target<vector_bytes = 32, registers = 16, fast_bytes = 32768, local_bytes = 524288>

// CHECK-LABEL: module @weights_whose_columns_alias_in_the_cache_are_padded
// CHECK: %[[PADDED:.*]] = kernel.buffer {inner_axis = 1 : i64, inner_size = 272 : i64} : <f32[256, 256]>
// CHECK: kernel.steps
// CHECK: kernel.load %[[PADDED]]
module @weights_whose_columns_alias_in_the_cache_are_padded attributes {kernel.target = #avx2} {
  kernel.schedule train attributes {max_rows = 4, row_capacity = 4, typical_rows = 4} {
    %x = kernel.slot @x : <f32[rows, 256]>
    %w = kernel.slot @w : <f32[256, 256]>
    %z = kernel.buffer : <f32[rows, 256]>
    kernel.steps {
      kernel.nest (%r, %i) in [rows, 256] {
        %0 = kernel.reduce sum -> f32 (%o) in [256] {
          %1 = kernel.load %x[%r, %o] : <f32[rows, 256]>
          %2 = kernel.load %w[%o, %i] : <f32[256, 256]>
          %3 = arith.mulf %1, %2 : f32
          kernel.yield %3 : f32
        }
        kernel.store %0, %z[%r, %i] : <f32[rows, 256]>
      }
    }
  }
}

// -----

#avx2 = #kernel.target<vector_bytes = 32, registers = 16, fast_bytes = 32768, local_bytes = 524288>

// CHECK-LABEL: module @partial_sums_are_read_where_they_lie
// CHECK: kernel.buffer {{.*}} : <f32[workers, 8, 32]>
// CHECK-NOT: kernel.buffer {{.*}}workers
module @partial_sums_are_read_where_they_lie attributes {kernel.target = #avx2} {
  kernel.schedule train attributes {row_capacity = 64, typical_rows = 64} {
    %a = kernel.slot @a : <f32[time, time, 8]>
    %partial = kernel.buffer : <f32[workers, 8, 32]>
    %total = kernel.buffer : <f32[32]>
    kernel.steps {
      kernel.nest (%o) in [8] {
        %0 = kernel.reduce sum -> f32 (%s, %t) in [time, time] {
          %1 = kernel.load %a[%s, %t, %o] : <f32[time, time, 8]>
          %2 = math.exp %1 : f32
          kernel.yield %2 : f32
        }
        %worker = kernel.worker
        kernel.store %0, %partial[%worker, %o, 0] : <f32[workers, 8, 32]>
      }
      kernel.nest (%i) in [32] {
        %0 = kernel.reduce sum -> f32 (%worker) in [workers] {
          %1 = kernel.load %partial[%worker, 0, %i] : <f32[workers, 8, 32]>
          %2 = math.exp %1 : f32
          kernel.yield %2 : f32
        }
        kernel.store %0, %total[%i] : <f32[32]>
      }
    }
  }
}
