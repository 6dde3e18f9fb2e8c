// RUN: smallnn-opt %s --split-input-file --snn-prim-to-kernel --verify-diagnostics | FileCheck %s

#rows = #prim.symbols<rows>

#avx2 = #kernel.target<vector_bytes = 32, registers = 16, fast_bytes = 32768, local_bytes = 524288>

// CHECK-LABEL: module @views_become_indices_and_unit_axes_vanish
// CHECK: %[[X:.*]] = kernel.slot @x : <f32[rows, 12]>
// CHECK: kernel.nest (%[[R:.*]], %[[J:.*]]) in [rows, 2] {
// CHECK-NEXT: kernel.load %[[X]][%[[R]], %[[J]] + 9]
// CHECK-NEXT: math.tanh
module @views_become_indices_and_unit_axes_vanish attributes {kernel.target = #avx2} {
  prim.slot @x input "x" : tensor<?x12xf32, #rows>
  prim.slot @y output "y" : tensor<?x1x2xf32, #rows>
  prim.entry predict {
    %x = prim.read @x : tensor<?x12xf32, #rows>
    %grid = prim.reshape %x : tensor<?x12xf32, #rows> -> tensor<?x3x4xf32, #rows>
    %row = prim.slice %grid axis 1 from 2 : tensor<?x3x4xf32, #rows> -> tensor<?x1x4xf32, #rows>
    %pair = prim.slice %row axis 2 from 1 : tensor<?x1x4xf32, #rows> -> tensor<?x1x2xf32, #rows>
    %y = math.tanh %pair : tensor<?x1x2xf32, #rows>
    prim.write @y, %y : tensor<?x1x2xf32, #rows>
  }
}

// -----

#avx2 = #kernel.target<vector_bytes = 32, registers = 16, fast_bytes = 32768, local_bytes = 524288>

// CHECK-LABEL: module @a_swap_reads_both_slots_before_it_writes_either
// CHECK-COUNT-2: kernel.nest (
// CHECK-COUNT-2: kernel.nest commits (
module @a_swap_reads_both_slots_before_it_writes_either attributes {kernel.target = #avx2} {
  prim.slot @a state "a" : tensor<4xf32>
  prim.slot @b state "b" : tensor<4xf32>
  prim.entry train {
    %a = prim.read @a : tensor<4xf32>
    %b = prim.read @b : tensor<4xf32>
    prim.write @a, %b : tensor<4xf32>
    prim.write @b, %a : tensor<4xf32>
  }
}

// -----

#time = #prim.symbols<time>
#avx2 = #kernel.target<vector_bytes = 32, registers = 16, fast_bytes = 32768, local_bytes = 524288>

// CHECK-LABEL: module @a_scan_carries_in_place
// CHECK: kernel.store %{{.*}}, %[[TOTAL:.*]][] : <f32[]>
// CHECK: kernel.loop reverse (%[[T:.*]]) in [time] {
// CHECK: kernel.load %[[TOTAL]][]
// CHECK: kernel.load %{{.*}}[%[[T]]] : <f32[time]>
// CHECK: kernel.store %{{.*}}[%[[T]]] : <f32[time]>
// CHECK: kernel.store %{{.*}}, %[[TOTAL]][]
module @a_scan_carries_in_place attributes {kernel.target = #avx2} {
  prim.slot @x input "x" : tensor<?xf32, #time>
  prim.entry predict {
    %x = prim.read @x : tensor<?xf32, #time>
    %zero = arith.constant dense<0.0> : tensor<f32>
    %last, %all = prim.scan reverse carry(%zero : tensor<f32>) over(%x : tensor<?xf32, #time>)
        -> tensor<f32>, tensor<?xf32, #time> {
    ^bb0(%total: tensor<f32>, %each: tensor<f32>):
      %next = arith.addf %total, %each : tensor<f32>
      prim.yield %next, %next : tensor<f32>, tensor<f32>
    }
  }
}

// -----

#avx2 = #kernel.target<vector_bytes = 32, registers = 16, fast_bytes = 32768, local_bytes = 524288>

// CHECK-LABEL: module @overlapping_windows_are_added_place_by_place
// CHECK: kernel.loop (%[[K:.*]]) in [3] {
// CHECK-NEXT: kernel.nest (%[[O:.*]]) in [4] {
// CHECK-NEXT: kernel.reduce sum
// CHECK: kernel.store %{{.*}}[%[[K]] + %[[O]] * 2] : <f32[9]>
module @overlapping_windows_are_added_place_by_place attributes {kernel.target = #avx2} {
  prim.slot @x input "x" : tensor<5x4xf32>
  prim.slot @w input "w" : tensor<5x3xf32>
  prim.entry predict {
    %x = prim.read @x : tensor<5x4xf32>
    %w = prim.read @w : tensor<5x3xf32>
    %windows = prim.contract %x [2, 0], %w [2, 1]
        : (tensor<5x4xf32>, tensor<5x3xf32>) -> tensor<4x3xf32>
    %y = prim.overlap_add %windows axis 0 stride 2 dilation 1 : tensor<4x3xf32> -> tensor<9xf32>
  }
}

// -----

#avx2 = #kernel.target<vector_bytes = 32, registers = 16, fast_bytes = 32768, local_bytes = 524288>

// CHECK-LABEL: module @merged_axes_take_no_division
// CHECK: kernel.slot @x : <f32[12]>
// CHECK: kernel.nest (%[[I:.*]], %[[J:.*]]) in [3, 4] {
// CHECK: kernel.store %{{.*}}[%[[I]] * 4 + %[[J]]] : <f32[12]>
// CHECK-NOT: floordiv
module @merged_axes_take_no_division attributes {kernel.target = #avx2} {
  prim.slot @x input "x" : tensor<3x4xf32>
  prim.entry predict {
    %x = prim.read @x : tensor<3x4xf32>
    %flat = prim.reshape %x : tensor<3x4xf32> -> tensor<12xf32>
    %y = math.tanh %x : tensor<3x4xf32>
    %merged = prim.reshape %y : tensor<3x4xf32> -> tensor<12xf32>
    %sum = arith.addf %flat, %merged : tensor<12xf32>
  }
}
