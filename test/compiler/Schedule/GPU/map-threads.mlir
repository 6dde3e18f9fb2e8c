// RUN: smallnn-opt %s --split-input-file --snn-map-threads | FileCheck %s

#gpu = #kernel.target<vector_bytes = 16, registers = 128, fast_bytes = 101376, local_bytes = 101376, threads = 256>

// CHECK-LABEL: module @a_product_is_blocked_and_reads_vectors_along_its_sum
// CHECK: kernel.nest block [{{[2-8]}}, {{[2-8]}}]
// CHECK: threads = #kernel.threads<runs = [{{.*}}, 4]
// CHECK-NOT: tensor_cores
module @a_product_is_blocked_and_reads_vectors_along_its_sum attributes {kernel.target = #gpu} {
  kernel.schedule train attributes {row_capacity = 64, typical_rows = 64} {
    %x = kernel.buffer {fast, inner_axis = 1, inner_size = 68} : <f32[rows, 64]>
    %w = kernel.buffer {fast, inner_axis = 1, inner_size = 68} : <f32[64, 64]>
    %y = kernel.buffer {fast, inner_axis = 1, inner_size = 68} : <f32[rows, 64]>
    kernel.steps {
      kernel.nest (%r, %o) in [rows, 64] {
        %0 = kernel.reduce sum -> f32 (%i) in [64] {
          %1 = kernel.load %x[%r, %i] : <f32[rows, 64]>
          %2 = kernel.load %w[%o, %i] : <f32[64, 64]>
          %3 = arith.mulf %1, %2 : f32
          kernel.yield %3 : f32
        }
        kernel.store %0, %y[%r, %o] : <f32[rows, 64]>
      }
    }
  }
}

// -----

#gpu = #kernel.target<vector_bytes = 16, registers = 128, fast_bytes = 101376, local_bytes = 101376, threads = 256, tensor_cores = true>

// CHECK-LABEL: module @a_large_product_takes_tensor_cores_where_it_may
// CHECK: threads = #kernel.threads<{{.*}}sharers = 32{{.*}}tensor_cores = true>
module @a_large_product_takes_tensor_cores_where_it_may attributes {kernel.target = #gpu} {
  kernel.schedule train attributes {row_capacity = 64, typical_rows = 64} {
    %x = kernel.buffer {fast, inner_axis = 1, inner_size = 68} : <f32[rows, 64]>
    %w = kernel.buffer {fast, inner_axis = 1, inner_size = 68} : <f32[64, 64]>
    %y = kernel.buffer {fast, inner_axis = 1, inner_size = 68} : <f32[rows, 64]>
    kernel.steps {
      kernel.nest (%r, %o) in [rows, 64] {
        %0 = kernel.reduce sum -> f32 (%i) in [64] {
          %1 = kernel.load %x[%r, %i] : <f32[rows, 64]>
          %2 = kernel.load %w[%o, %i] : <f32[64, 64]>
          %3 = arith.mulf %1, %2 : f32
          kernel.yield %3 : f32
        }
        kernel.store %0, %y[%r, %o] : <f32[rows, 64]>
      }
    }
  }
}

// -----

#gpu = #kernel.target<vector_bytes = 16, registers = 128, fast_bytes = 101376, local_bytes = 101376, threads = 256>

// CHECK-LABEL: module @a_warp_shares_a_long_sum_and_neighbours_get_warps_of_their_own
// CHECK: threads = #kernel.threads<runs = [1], sharers = 32
// CHECK: threads = #kernel.threads<runs = [], first_warp = 1>
// CHECK: threads = #kernel.threads<runs = [], first_warp = 2>
// CHECK: threads = #kernel.threads<runs = [], first_warp = 1>
module @a_warp_shares_a_long_sum_and_neighbours_get_warps_of_their_own attributes {kernel.target = #gpu} {
  kernel.schedule train {
    %x = kernel.slot @x : <f32[4096]>
    %a = kernel.slot @a : <f32[]>
    %sum = kernel.buffer : <f32[]>
    %b = kernel.buffer : <f32[]>
    %c = kernel.buffer : <f32[]>
    %d = kernel.buffer : <f32[]>
    kernel.steps {
      kernel.nest () in [] {
        %0 = kernel.reduce sum -> f32 (%i) in [4096] {
          %1 = kernel.load %x[%i] : <f32[4096]>
          kernel.yield %1 : f32
        }
        kernel.store %0, %sum[] : <f32[]>
      }
      kernel.nest () in [] {
        %0 = kernel.load %a[] : <f32[]>
        kernel.store %0, %b[] : <f32[]>
      }
      kernel.nest () in [] {
        %0 = kernel.load %a[] : <f32[]>
        kernel.store %0, %c[] : <f32[]>
      }
      kernel.nest () in [] {
        %0 = kernel.load %b[] : <f32[]>
        kernel.store %0, %d[] : <f32[]>
      }
    }
  }
}
