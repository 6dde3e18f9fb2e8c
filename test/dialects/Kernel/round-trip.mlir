// RUN: smallnn-opt %s | smallnn-opt | FileCheck %s

// CHECK: kernel.schedule train attributes {row_capacity = 64 : i64}
// CHECK: %[[X:.*]] = kernel.slot @x : <f32[rows, 8]>
// CHECK: %[[C:.*]] = kernel.constant dense<[1.0{{.*}}, 2.0{{.*}}]> : tensor<2xf32> as <f32[2]>
// CHECK: %[[H:.*]] = kernel.buffer {inner_axis = 0 : i64, shared} : <f32[rows, 2]>
// CHECK: kernel.nest commits on split lanes 8 along 0 block [16, 2] (%[[R:.*]], %[[O:.*]]) in [rows, 2]
// CHECK:   %[[B:.*]] = kernel.load %[[C]][%[[O]]]
// CHECK:   kernel.reduce sum from %[[B]] : f32 -> f32 (%[[I:.*]]) in [4]
// CHECK:     kernel.load %[[X]][%[[R]], %[[I]] + %[[O]] * 4]
// CHECK:   kernel.store %{{.*}}, %[[H]][%[[R]], %[[O]]]
module attributes {kernel.target = #kernel.target<vector_bytes = 32, registers = 16, fast_bytes = 32768, local_bytes = 524288>} {
  kernel.schedule train attributes {row_capacity = 64} {
    %x = kernel.slot @x : <f32[rows, 8]>
    %c = kernel.constant dense<[1.0, 2.0]> : tensor<2xf32> as <f32[2]>
    %h = kernel.buffer {inner_axis = 0, shared} : <f32[rows, 2]>
    kernel.steps {
      kernel.nest commits on split lanes 8 along 0 block [16, 2] (%r, %o) in [rows, 2] {
        %b = kernel.load %c[%o] : <f32[2]>
        %s = kernel.reduce sum from %b : f32 -> f32 (%i) in [4] {
          %v = kernel.load %x[%r, %i + %o * 4] : <f32[rows, 8]>
          kernel.yield %v : f32
        }
        kernel.store %s, %h[%r, %o] : <f32[rows, 2]>
      }
    }
  }
}
