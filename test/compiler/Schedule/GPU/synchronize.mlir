// RUN: smallnn-opt %s --split-input-file --snn-synchronize | FileCheck %s

#gpu = #kernel.target<vector_bytes = 16, registers = 128, fast_bytes = 101376, local_bytes = 101376, threads = 256>

// CHECK-LABEL: module @independent_nests_share_a_phase
// CHECK: kernel.load %[[A:.*]][
// CHECK-NOT: kernel.sync
// CHECK: kernel.load %[[A]][
// CHECK: kernel.sync
// CHECK-NEXT: kernel.nest
// CHECK: kernel.sync
// CHECK-NOT: kernel.sync
module @independent_nests_share_a_phase attributes {kernel.target = #gpu} {
  kernel.schedule train {
    %a = kernel.slot @a : <f32[8]>
    %b = kernel.buffer : <f32[8]>
    %c = kernel.buffer : <f32[8]>
    %d = kernel.buffer : <f32[8]>
    kernel.steps {
      kernel.nest (%i) in [8] {
        %0 = kernel.load %a[%i] : <f32[8]>
        kernel.store %0, %b[%i] : <f32[8]>
      }
      kernel.nest (%i) in [8] {
        %0 = kernel.load %b[%i] : <f32[8]>
        kernel.store %0, %c[%i] : <f32[8]>
      }
      kernel.nest (%i) in [8] {
        %0 = kernel.load %a[%i] : <f32[8]>
        kernel.store %0, %d[%i] : <f32[8]>
      }
    }
  }
}

// -----

#gpu = #kernel.target<vector_bytes = 16, registers = 128, fast_bytes = 101376, local_bytes = 101376, threads = 256>

// CHECK-LABEL: module @scalars_and_a_team_barrier_need_no_sync
// CHECK-NOT: kernel.sync
module @scalars_and_a_team_barrier_need_no_sync attributes {kernel.target = #gpu} {
  kernel.schedule train {
    %a = kernel.slot @a : <f32[]>
    %b = kernel.buffer : <f32[]>
    %c = kernel.buffer : <f32[]>
    kernel.steps {
      kernel.nest () in [] {
        %0 = kernel.load %a[] : <f32[]>
        kernel.store %0, %b[] : <f32[]>
      }
      kernel.nest () in [] {
        %0 = kernel.load %b[] : <f32[]>
        kernel.store %0, %c[] : <f32[]>
      }
      kernel.barrier
    }
  }
}

// -----

#gpu = #kernel.target<vector_bytes = 16, registers = 128, fast_bytes = 101376, local_bytes = 101376, threads = 256>

// CHECK-LABEL: module @a_commit_has_syncs_on_both_sides
// CHECK: kernel.sync
// CHECK-NEXT: kernel.commit
// CHECK-NEXT: kernel.sync
module @a_commit_has_syncs_on_both_sides attributes {kernel.target = #gpu} {
  kernel.schedule evaluate {
    %valid = kernel.slot @valid : <i1[rows]>
    kernel.steps {
      kernel.nest (%r) in [rows] {
        %ok = kernel.load %valid[%r] : <i1[rows]>
        %value = arith.constant 0.0 : f64
        kernel.check %ok, %value "is not valid"
      }
      kernel.commit
    }
  }
}

// -----

#gpu = #kernel.target<vector_bytes = 16, registers = 128, fast_bytes = 101376, local_bytes = 101376, threads = 256>

// CHECK-LABEL: module @a_loop_with_a_limit_ends_its_phase
// CHECK: kernel.loop beyond
// CHECK: kernel.sync
// CHECK-NEXT: }
// CHECK-NEXT: kernel.sync
// CHECK-NEXT: kernel.nest
module @a_loop_with_a_limit_ends_its_phase attributes {kernel.target = #gpu} {
  kernel.schedule predict {
    %limit = kernel.slot @limit : <i64[]>
    %a = kernel.slot @a : <f32[time, 8]>
    %b = kernel.slot @b : <f32[8]>
    kernel.steps {
      kernel.loop beyond limit %limit : !kernel.buffer<i64[]> (%t) in [time] {
        kernel.nest (%i) in [8] {
          %zero = arith.constant 0.0 : f32
          kernel.store %zero, %a[%t, %i] : <f32[time, 8]>
        }
      }
      kernel.nest (%i) in [8] {
        %zero = arith.constant 0.0 : f32
        kernel.store %zero, %b[%i] : <f32[8]>
      }
    }
  }
}
