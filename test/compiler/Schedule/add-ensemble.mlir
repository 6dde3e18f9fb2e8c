// RUN: smallnn-opt %s --snn-add-ensemble | FileCheck %s

#avx2 = #kernel.target<vector_bytes = 32, registers = 16, fast_bytes = 32768, local_bytes = 524288>

// CHECK-LABEL: module @a_member_trains_and_computes_no_output
// CHECK: kernel.schedule train
// CHECK:   math.exp
// CHECK: kernel.schedule ensemble {
// CHECK-NEXT: %[[W:.*]] = kernel.slot @w
// CHECK-NEXT: kernel.steps {
// CHECK-NEXT:   kernel.nest commits
// CHECK-NOT:    math.exp
// CHECK:        kernel.store %{{.*}}, %[[W]]
// CHECK-NOT:    kernel.nest
module @a_member_trains_and_computes_no_output attributes {kernel.target = #avx2} {
  prim.slot @w parameter "w" : tensor<f32>
  prim.slot @y output "y" : tensor<f32>
  kernel.schedule train {
    %w = kernel.slot @w : <f32[]>
    %y = kernel.slot @y : <f32[]>
    %shown = kernel.buffer : <f32[]>
    kernel.steps {
      kernel.nest () in [] {
        %0 = kernel.load %w[] : <f32[]>
        %1 = math.exp %0 : f32
        kernel.store %1, %shown[] : <f32[]>
      }
      kernel.nest commits () in [] {
        %0 = kernel.load %w[] : <f32[]>
        %1 = arith.negf %0 : f32
        kernel.store %1, %w[] : <f32[]>
      }
      kernel.nest commits () in [] {
        %0 = kernel.load %shown[] : <f32[]>
        kernel.store %0, %y[] : <f32[]>
      }
    }
  }
}
