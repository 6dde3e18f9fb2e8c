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

module @a_scan_is_refused attributes {kernel.target = #avx2} {
  prim.slot @x input "x" : tensor<?xf32, #time>
  prim.entry predict {
    %x = prim.read @x : tensor<?xf32, #time>
    // expected-error @below {{has no machine code yet; only the reference evaluator runs it}}
    %y = prim.scan over(%x : tensor<?xf32, #time>) -> tensor<?xf32, #time> {
    ^bb0(%each: tensor<f32>):
      prim.yield %each : tensor<f32>
    }
  }
}
