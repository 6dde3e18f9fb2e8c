// RUN: smallnn-opt %s --snn-pack-members | FileCheck %s

#avx2 = #kernel.target<vector_bytes = 32, registers = 16, fast_bytes = 32768, local_bytes = 524288>

// CHECK-LABEL: module @members_share_only_constants
// CHECK: kernel.nest (%[[R:.*]], %[[M:.*]]) in [rows, 16]
// CHECK:   kernel.reduce sum -> f32 (%[[I:.*]]) in [2]
// CHECK:     kernel.load %{{.*}}[%[[R]], %[[I]], %[[M]]] : <f32[rows, 2, 16]>
// CHECK:     kernel.load %{{.*}}[%[[I]]] : <f32[2]>
// CHECK:   kernel.store %{{.*}}[%[[R]], %[[M]]] : <f32[rows, 16]>
module @members_share_only_constants attributes {kernel.target = #avx2} {
  kernel.schedule ensemble {
    %x = kernel.slot @x : <f32[rows, 2]>
    %c = kernel.constant dense<[1.0, 2.0]> : tensor<2xf32> as <f32[2]>
    %y = kernel.buffer : <f32[rows]>
    kernel.steps {
      kernel.nest (%r) in [rows] {
        %0 = kernel.reduce sum -> f32 (%i) in [2] {
          %1 = kernel.load %x[%r, %i] : <f32[rows, 2]>
          %2 = kernel.load %c[%i] : <f32[2]>
          %3 = arith.mulf %1, %2 : f32
          kernel.yield %3 : f32
        }
        kernel.store %0, %y[%r] : <f32[rows]>
      }
    }
  }
}
