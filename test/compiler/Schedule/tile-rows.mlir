// RUN: smallnn-opt %s --split-input-file --snn-tile-rows | FileCheck %s

#avx2 = #kernel.target<vector_bytes = 32, registers = 16, fast_bytes = 32768, local_bytes = 524288>

// CHECK-LABEL: module @a_sum_over_rows_is_partial_then_combined
// CHECK: %[[PARTIAL:.*]] = kernel.buffer : <f32[workers, 3]>
// CHECK: kernel.tiles {
// CHECK:   %[[TILE:.*]] = kernel.reduce sum -> f32 (%{{.*}}) in [rows]
// CHECK:   %[[W:.*]] = kernel.worker
// CHECK:   %[[FIRST:.*]] = kernel.first_tile
// CHECK:   %[[ZERO:.*]] = arith.constant 0.0
// CHECK:   %[[EARLIER:.*]] = arith.select %[[FIRST]], %[[ZERO]], %{{.*}}
// CHECK:   %[[NEXT:.*]] = arith.addf %[[EARLIER]], %[[TILE]]
// CHECK:   kernel.store %[[NEXT]], %[[PARTIAL]][%[[W]], %{{.*}}]
// CHECK-NOT: kernel.tiles
// CHECK: kernel.reduce sum -> f32 (%[[EACH:.*]]) in [workers]
// CHECK-NEXT: kernel.load %[[PARTIAL]][%[[EACH]], %{{.*}}]
module @a_sum_over_rows_is_partial_then_combined attributes {kernel.target = #avx2} {
  kernel.schedule train attributes {row_capacity = 64} {
    %x = kernel.slot @x : <f32[rows, 3]>
    %sum = kernel.buffer : <f32[3]>
    kernel.steps {
      kernel.nest (%i) in [3] {
        %0 = kernel.reduce sum -> f32 (%r) in [rows] {
          %1 = kernel.load %x[%r, %i] : <f32[rows, 3]>
          kernel.yield %1 : f32
        }
        kernel.store %0, %sum[%i] : <f32[3]>
      }
    }
  }
}

// -----

#avx2 = #kernel.target<vector_bytes = 32, registers = 16, fast_bytes = 32768, local_bytes = 524288>

// `tanh` could run in either pass; it waits for the second, so it need not be kept.
// CHECK-LABEL: module @rows_that_need_a_reduction_take_a_second_pass
// CHECK: kernel.buffer {per_tile} : <f32[rows]>
// CHECK-NEXT: kernel.buffer : <f32[rows]>
// CHECK: kernel.tiles
// CHECK:   math.exp
// CHECK: in [workers]
// CHECK: kernel.tiles
// CHECK:   math.tanh
// CHECK:   arith.subf
module @rows_that_need_a_reduction_take_a_second_pass attributes {kernel.target = #avx2} {
  kernel.schedule predict attributes {row_capacity = 64} {
    %x = kernel.slot @x : <f32[rows]>
    %y = kernel.slot @y : <f32[rows]>
    %exp = kernel.buffer : <f32[rows]>
    %tanh = kernel.buffer : <f32[rows]>
    %max = kernel.buffer : <f32[]>
    kernel.steps {
      kernel.nest (%r) in [rows] {
        %0 = kernel.load %x[%r] : <f32[rows]>
        %1 = math.exp %0 : f32
        kernel.store %1, %exp[%r] : <f32[rows]>
      }
      kernel.nest (%r) in [rows] {
        %0 = kernel.load %exp[%r] : <f32[rows]>
        %1 = math.tanh %0 : f32
        kernel.store %1, %tanh[%r] : <f32[rows]>
      }
      kernel.nest () in [] {
        %0 = kernel.reduce max -> f32 (%r) in [rows] {
          %1 = kernel.load %exp[%r] : <f32[rows]>
          kernel.yield %1 : f32
        }
        kernel.store %0, %max[] : <f32[]>
      }
      kernel.nest (%r) in [rows] {
        %0 = kernel.load %tanh[%r] : <f32[rows]>
        %1 = kernel.load %max[] : <f32[]>
        %2 = arith.subf %0, %1 : f32
        kernel.store %2, %y[%r] : <f32[rows]>
      }
    }
  }
}

// -----

#avx2 = #kernel.target<vector_bytes = 32, registers = 16, fast_bytes = 32768, local_bytes = 524288>

// CHECK-LABEL: module @each_tile_starts_its_loop_anew_and_has_its_own_limit
// CHECK: sorted_by = @lengths
// CHECK-NOT: workers
// CHECK: kernel.tiles {
// CHECK:   arith.constant 0.0
// CHECK:   kernel.reduce max
// CHECK:   kernel.loop limit
module @each_tile_starts_its_loop_anew_and_has_its_own_limit attributes {kernel.target = #avx2} {
  kernel.schedule train attributes {row_capacity = 64} {
    %lengths = kernel.slot @lengths : <i64[rows]>
    %limit = kernel.buffer : <i64[]>
    %clock = kernel.buffer : <f32[]>
    kernel.steps {
      kernel.nest () in [] {
        %0 = arith.constant 0.0 : f32
        kernel.store %0, %clock[] : <f32[]>
      }
      kernel.nest () in [] {
        %0 = kernel.reduce max -> f64 (%r) in [rows] {
          %1 = kernel.load %lengths[%r] : <i64[rows]>
          %2 = arith.sitofp %1 : i64 to f64
          kernel.yield %2 : f64
        }
        %3 = arith.fptosi %0 : f64 to i64
        kernel.store %3, %limit[] : <i64[]>
      }
      kernel.loop limit %limit : !kernel.buffer<i64[]> (%t) in [time] {
        kernel.nest () in [] {
          %0 = kernel.load %clock[] : <f32[]>
          %1 = math.exp %0 : f32
          kernel.store %1, %clock[] : <f32[]>
        }
      }
    }
  }
}

// -----

#avx2 = #kernel.target<vector_bytes = 32, registers = 16, fast_bytes = 32768, local_bytes = 524288>

// CHECK-LABEL: module @a_tile_keeps_its_limit_for_a_later_pass
// CHECK: %[[LIMIT:.*]] = kernel.buffer {per_tile} : <i64[]>
// CHECK: kernel.tiles {
// CHECK:   kernel.loop limit %[[LIMIT]]
// CHECK: kernel.tiles {
// CHECK:   kernel.loop beyond limit %[[LIMIT]]
module @a_tile_keeps_its_limit_for_a_later_pass attributes {kernel.target = #avx2} {
  kernel.schedule train attributes {row_capacity = 64} {
    %x = kernel.slot @x : <f32[rows]>
    %y = kernel.slot @y : <f32[time, rows]>
    %limit = kernel.buffer : <i64[]>
    %state = kernel.buffer : <f32[rows]>
    %total = kernel.buffer : <f32[]>
    kernel.steps {
      kernel.nest () in [] {
        %0 = kernel.reduce max -> f32 (%r) in [rows] {
          %1 = kernel.load %x[%r] : <f32[rows]>
          kernel.yield %1 : f32
        }
        %2 = arith.fptosi %0 : f32 to i64
        kernel.store %2, %limit[] : <i64[]>
      }
      kernel.loop limit %limit : !kernel.buffer<i64[]> (%t) in [time] {
        kernel.nest (%r) in [rows] {
          %0 = kernel.load %x[%r] : <f32[rows]>
          kernel.store %0, %state[%r] : <f32[rows]>
        }
      }
      kernel.nest () in [] {
        %0 = kernel.reduce sum -> f32 (%r) in [rows] {
          %1 = kernel.load %state[%r] : <f32[rows]>
          kernel.yield %1 : f32
        }
        kernel.store %0, %total[] : <f32[]>
      }
      kernel.loop beyond limit %limit : !kernel.buffer<i64[]> (%t) in [time] {
        kernel.nest (%r) in [rows] {
          %0 = kernel.load %total[] : <f32[]>
          kernel.store %0, %y[%t, %r] : <f32[time, rows]>
        }
      }
    }
  }
}
