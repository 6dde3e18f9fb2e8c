// RUN: smallnn-opt %s --pass-pipeline="builtin.module(builtin.module(snn-stage-operands))" \
// RUN:   | FileCheck %s

#gpu = #kernel.target<vector_bytes = 16, registers = 128, fast_bytes = 101376, local_bytes = 101376, threads = 256>

// CHECK-LABEL: module @resident_state_is_copied_in_and_out_once
// CHECK: %[[COPY:.*]] = kernel.buffer
// CHECK: %[[W:.*]] = kernel.slot @w {aligned}
// CHECK: kernel.load %[[W]]
// CHECK: kernel.steps
// CHECK-NEXT: kernel.nest commits
// CHECK-NEXT: kernel.load %[[COPY]]
// CHECK: kernel.store %{{.*}}, %[[COPY]]
// CHECK: kernel.store %{{.*}}, %[[W]]
module @resident_state_is_copied_in_and_out_once attributes {kernel.target = #gpu} {
  prim.slot @w parameter "w" : tensor<8xf32>
  kernel.schedule train attributes {resident} {
    %w = kernel.slot @w : <f32[8]>
    kernel.steps {
      kernel.nest commits (%i) in [8] {
        %0 = kernel.load %w[%i] : <f32[8]>
        %1 = arith.negf %0 : f32
        kernel.store %1, %w[%i] : <f32[8]>
      }
    }
  }
}

// CHECK-LABEL: module @tiles_get_frozen_weights_once_and_their_rows_as_they_begin
// CHECK: %[[X:.*]] = kernel.slot @x :
// CHECK: %[[W:.*]] = kernel.slot @w {aligned}
// CHECK: kernel.load %[[W]]
// CHECK: kernel.tiles
// CHECK-NEXT: kernel.nest
// CHECK-NEXT: kernel.load %[[X]]
// CHECK-NOT: kernel.load %[[W]][
// CHECK-NOT: kernel.load %[[X]][
module @tiles_get_frozen_weights_once_and_their_rows_as_they_begin attributes {kernel.target = #gpu} {
  prim.slot @x input "x" : tensor<?x8xf32, #prim.symbols<rows>>
  prim.slot @w parameter "w" : tensor<8xf32>
  kernel.schedule predict attributes {row_capacity = 16} {
    %x = kernel.slot @x : <f32[rows, 8]>
    %w = kernel.slot @w : <f32[8]>
    %y = kernel.buffer : <f32[rows, 8]>
    kernel.steps {
      kernel.tiles {
        kernel.nest (%r, %i) in [rows, 8] {
          %0 = kernel.load %x[%r, %i] : <f32[rows, 8]>
          %1 = kernel.load %w[%i] : <f32[8]>
          %2 = arith.mulf %0, %1 : f32
          kernel.store %2, %y[%r, %i] : <f32[rows, 8]>
        }
      }
    }
  }
}
