// RUN: smallnn-opt %s --snn-pad-buffers | FileCheck %s

#gpu = #kernel.target<vector_bytes = 16, registers = 128, fast_bytes = 101376, local_bytes = 101376, threads = 256>

// CHECK-LABEL: module @rows_on_chip_are_an_odd_number_of_vectors
// CHECK: inner_size = 68 : i64} : <f32[rows, 64]>
// CHECK: inner_size = 52 : i64} : <f32[rows, 50]>
// CHECK: inner_size = 18 : i64} : <f64[rows, 16]>
// CHECK: inner_size = 2 : i64} : <f32[rows, 2]>
// CHECK: inner_size = 8 : i64} : <f32[7]>
// CHECK: inner_size = 64 : i64, shared} : <f32[rows, 64]>
// CHECK: inner_size = 64 : i64} : <f32[workers, 8, 64]>
// CHECK: inner_axis = 0 : i64, inner_size = 20 : i64} : <f32[rows, time]>
module @rows_on_chip_are_an_odd_number_of_vectors attributes {kernel.target = #gpu} {
  kernel.schedule train attributes {row_capacity = 16} {
    %0 = kernel.buffer : <f32[rows, 64]>
    %1 = kernel.buffer : <f32[rows, 50]>
    %2 = kernel.buffer : <f64[rows, 16]>
    %3 = kernel.buffer : <f32[rows, 2]>
    %4 = kernel.buffer : <f32[7]>
    %5 = kernel.buffer {shared} : <f32[rows, 64]>
    %6 = kernel.buffer : <f32[workers, 8, 64]>
    %7 = kernel.buffer : <f32[rows, time]>
    kernel.steps {
    }
  }
}
