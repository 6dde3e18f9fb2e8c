// RUN: smallnn-opt %s --split-input-file --snn-distribute | FileCheck %s

#avx2 = #kernel.target<vector_bytes = 32, registers = 16, fast_bytes = 32768, local_bytes = 524288>

// CHECK-LABEL: module @a_tiny_step_stays_on_one_worker_and_commits_after_its_checks
// CHECK-NOT: max_workers
// CHECK: kernel.check
// CHECK-NEXT: }
// CHECK-NEXT: kernel.commit
// CHECK-NEXT: kernel.nest commits (
// CHECK-NOT: kernel.barrier
module @a_tiny_step_stays_on_one_worker_and_commits_after_its_checks attributes {kernel.target = #avx2} {
  kernel.schedule train attributes {max_rows = 8, row_capacity = 8} {
    %valid = kernel.slot @valid : <i1[rows]>
    %w = kernel.slot @w : <f32[4]>
    kernel.steps {
      kernel.nest (%r) in [rows] {
        %ok = kernel.load %valid[%r] : <i1[rows]>
        %value = arith.constant 0.0 : f64
        kernel.check %ok, %value "is not valid"
      }
      kernel.nest commits (%i) in [4] {
        %0 = kernel.load %w[%i] : <f32[4]>
        %1 = arith.negf %0 : f32
        kernel.store %1, %w[%i] : <f32[4]>
      }
    }
  }
}

// -----

#avx2 = #kernel.target<vector_bytes = 32, registers = 16, fast_bytes = 32768, local_bytes = 524288>

// CHECK-LABEL: module @long_nests_split_and_scalars_repeat
// CHECK: max_workers = 256
// CHECK: kernel.buffer : <f32[]>
// CHECK: kernel.buffer {shared} : <f32[4096]>
// CHECK: kernel.steps
// CHECK-NEXT: kernel.nest on each
// CHECK: kernel.nest on split
// CHECK: kernel.nest on first (%{{.*}}) in [rows]
// CHECK: kernel.barrier
// CHECK-NEXT: kernel.commit
// CHECK-NEXT: kernel.nest commits on split
// CHECK: kernel.nest commits on first
// CHECK: kernel.barrier
// CHECK-NOT: kernel.barrier
module @long_nests_split_and_scalars_repeat attributes {kernel.target = #avx2} {
  kernel.schedule train attributes {max_rows = 8, row_capacity = 8} {
    %valid = kernel.slot @valid : <i1[rows]>
    %w = kernel.slot @w : <f32[4096]>
    %step = kernel.slot @step : <f32[]>
    %scale = kernel.buffer : <f32[]>
    %new = kernel.buffer : <f32[4096]>
    kernel.steps {
      kernel.nest () in [] {
        %0 = kernel.load %step[] : <f32[]>
        %1 = math.exp %0 : f32
        kernel.store %1, %scale[] : <f32[]>
      }
      kernel.nest (%i) in [4096] {
        %0 = kernel.load %w[%i] : <f32[4096]>
        %1 = kernel.load %scale[] : <f32[]>
        %2 = arith.divf %0, %1 : f32
        kernel.store %2, %new[%i] : <f32[4096]>
      }
      kernel.nest (%r) in [rows] {
        %ok = kernel.load %valid[%r] : <i1[rows]>
        %value = arith.constant 0.0 : f64
        kernel.check %ok, %value "is not valid"
      }
      kernel.nest commits (%i) in [4096] {
        %0 = kernel.load %new[%i] : <f32[4096]>
        %1 = arith.negf %0 : f32
        kernel.store %1, %w[%i] : <f32[4096]>
      }
      kernel.nest commits () in [] {
        %0 = kernel.load %scale[] : <f32[]>
        %1 = arith.negf %0 : f32
        kernel.store %1, %step[] : <f32[]>
      }
    }
  }
}

// -----

#avx2 = #kernel.target<vector_bytes = 32, registers = 16, fast_bytes = 32768, local_bytes = 524288>

// CHECK-LABEL: module @only_a_long_nest_in_a_loop_is_worth_a_barrier
// CHECK: kernel.loop
// CHECK-NEXT: kernel.nest on first
// CHECK-NOT: kernel.barrier
// CHECK: kernel.loop
// CHECK-NEXT: kernel.nest on split
// CHECK: kernel.barrier
// CHECK-NEXT: }
// CHECK-NEXT: kernel.barrier
module @only_a_long_nest_in_a_loop_is_worth_a_barrier attributes {kernel.target = #avx2} {
  kernel.schedule train {
    %short = kernel.slot @short : <f32[2000]>
    %long = kernel.slot @long : <f32[100000]>
    kernel.steps {
      kernel.loop (%t) in [time] {
        kernel.nest (%i) in [2000] {
          %0 = kernel.load %short[%i] : <f32[2000]>
          kernel.store %0, %short[%i] : <f32[2000]>
        }
      }
      kernel.loop (%t) in [time] {
        kernel.nest (%i) in [100000] {
          %0 = kernel.load %long[%i] : <f32[100000]>
          kernel.store %0, %long[%i] : <f32[100000]>
        }
      }
    }
  }
}
