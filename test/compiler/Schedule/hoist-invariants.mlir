// RUN: smallnn-opt %s --snn-hoist-invariants | FileCheck %s

#avx2 = #kernel.target<vector_bytes = 32, registers = 16, fast_bytes = 32768, local_bytes = 524288>

// CHECK-LABEL: module @only_what_no_step_changes_moves
// CHECK:     math.log
// CHECK:     kernel.steps
// CHECK-DAG:   math.exp
// CHECK-DAG:   kernel.extent rows
module @only_what_no_step_changes_moves attributes {kernel.target = #avx2} {
  kernel.schedule train {
    %beta = kernel.slot @beta : <f64[]>
    %state = kernel.slot @state : <f64[]>
    %log = kernel.buffer : <f64[]>
    %next = kernel.buffer : <f64[]>
    %rows = kernel.buffer : <i64[]>
    kernel.steps {
      kernel.nest () in [] {
        %0 = kernel.load %state[] : <f64[]>
        %1 = math.exp %0 : f64
        kernel.store %1, %next[] : <f64[]>
      }
      kernel.nest () in [] {
        %0 = kernel.extent rows
        kernel.store %0, %rows[] : <i64[]>
      }
      kernel.nest () in [] {
        %0 = kernel.load %beta[] : <f64[]>
        %1 = math.log %0 : f64
        kernel.store %1, %log[] : <f64[]>
      }
      kernel.nest commits () in [] {
        %0 = kernel.load %log[] : <f64[]>
        kernel.store %0, %state[] : <f64[]>
      }
    }
  }
}
