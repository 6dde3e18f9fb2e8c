// RUN: smallnn-opt %s --split-input-file --snn-plan-memory | FileCheck %s

#avx2 = #kernel.target<vector_bytes = 32, registers = 16, fast_bytes = 32768, local_bytes = 524288>

// CHECK-LABEL: module @buffers_take_turns_at_an_address
// CHECK: worker_bytes = 128
// CHECK: kernel.buffer {offset = 0 : i64}
// CHECK: kernel.buffer {offset = 64 : i64}
// CHECK: kernel.buffer {offset = 0 : i64}
module @buffers_take_turns_at_an_address attributes {kernel.target = #avx2} {
  kernel.schedule train {
    %w = kernel.slot @w : <f32[16]>
    %a = kernel.buffer : <f32[16]>
    %b = kernel.buffer : <f32[16]>
    %c = kernel.buffer : <f32[16]>
    kernel.steps {
      kernel.nest (%i) in [16] {
        %0 = kernel.load %w[%i] : <f32[16]>
        %1 = arith.negf %0 : f32
        kernel.store %1, %a[%i] : <f32[16]>
      }
      kernel.nest (%i) in [16] {
        %0 = kernel.load %a[%i] : <f32[16]>
        %1 = arith.negf %0 : f32
        kernel.store %1, %b[%i] : <f32[16]>
      }
      kernel.nest (%i) in [16] {
        %0 = kernel.load %b[%i] : <f32[16]>
        %1 = arith.negf %0 : f32
        kernel.store %1, %c[%i] : <f32[16]>
      }
      kernel.nest (%i) in [16] {
        %0 = kernel.load %c[%i] : <f32[16]>
        %1 = arith.negf %0 : f32
        kernel.store %1, %w[%i] : <f32[16]>
      }
    }
  }
}

// -----

#avx2 = #kernel.target<vector_bytes = 32, registers = 16, fast_bytes = 32768, local_bytes = 524288>

// CHECK-LABEL: module @shared_buffers_never_do
// CHECK: shared_bytes = 192
module @shared_buffers_never_do attributes {kernel.target = #avx2} {
  kernel.schedule train {
    %w = kernel.slot @w : <f32[16]>
    %a = kernel.buffer {shared} : <f32[16]>
    %b = kernel.buffer {shared} : <f32[16]>
    %c = kernel.buffer {shared} : <f32[16]>
    kernel.steps {
      kernel.nest (%i) in [16] {
        %0 = kernel.load %w[%i] : <f32[16]>
        %1 = arith.negf %0 : f32
        kernel.store %1, %a[%i] : <f32[16]>
      }
      kernel.nest (%i) in [16] {
        %0 = kernel.load %a[%i] : <f32[16]>
        %1 = arith.negf %0 : f32
        kernel.store %1, %b[%i] : <f32[16]>
      }
      kernel.nest (%i) in [16] {
        %0 = kernel.load %b[%i] : <f32[16]>
        %1 = arith.negf %0 : f32
        kernel.store %1, %c[%i] : <f32[16]>
      }
      kernel.nest (%i) in [16] {
        %0 = kernel.load %c[%i] : <f32[16]>
        %1 = arith.negf %0 : f32
        kernel.store %1, %w[%i] : <f32[16]>
      }
    }
  }
}

// -----

#avx2 = #kernel.target<vector_bytes = 32, registers = 16, fast_bytes = 32768, local_bytes = 524288>

// CHECK-LABEL: module @what_enters_the_tiles_survives_all_of_them
// CHECK: worker_bytes = 192
module @what_enters_the_tiles_survives_all_of_them attributes {kernel.target = #avx2} {
  kernel.schedule train attributes {row_capacity = 64, typical_rows = 64} {
    %w = kernel.slot @w : <f32[16]>
    %a = kernel.buffer : <f32[16]>
    %b = kernel.buffer : <f32[16]>
    %c = kernel.buffer : <f32[16]>
    kernel.steps {
      kernel.nest (%i) in [16] {
        %0 = kernel.load %w[%i] : <f32[16]>
        %1 = arith.negf %0 : f32
        kernel.store %1, %a[%i] : <f32[16]>
      }
      kernel.tiles {
        kernel.nest (%i) in [16] {
          %0 = kernel.load %a[%i] : <f32[16]>
          %1 = arith.negf %0 : f32
          kernel.store %1, %b[%i] : <f32[16]>
        }
        kernel.nest (%i) in [16] {
          %0 = kernel.load %b[%i] : <f32[16]>
          %1 = arith.negf %0 : f32
          kernel.store %1, %c[%i] : <f32[16]>
        }
      }
    }
  }
}

// -----

#avx2 = #kernel.target<vector_bytes = 32, registers = 16, fast_bytes = 32768, local_bytes = 524288>

// CHECK-LABEL: module @a_buffer_sized_at_run_time_has_no_offset
// CHECK: kernel.buffer : <f32[time]>
module @a_buffer_sized_at_run_time_has_no_offset attributes {kernel.target = #avx2} {
  kernel.schedule train {
    %w = kernel.slot @w : <f32[time]>
    %a = kernel.buffer : <f32[time]>
    kernel.steps {
      kernel.nest (%t) in [time] {
        %0 = kernel.load %w[%t] : <f32[time]>
        %1 = arith.negf %0 : f32
        kernel.store %1, %a[%t] : <f32[time]>
      }
    }
  }
}

// -----

#gpu = #kernel.target<vector_bytes = 16, registers = 128, fast_bytes = 128, local_bytes = 128, threads = 256>

// CHECK-LABEL: module @a_phase_holds_all_its_buffers_and_the_rest_go_off_chip
// CHECK: fast_bytes = 128 : i64, worker_bytes = 64 : i64
// CHECK-NEXT: kernel.buffer {fast, offset = 0 : i64}
// CHECK-NEXT: kernel.buffer {fast, offset = 64 : i64}
// CHECK-NEXT: kernel.buffer {offset = 0 : i64}
// CHECK-NEXT: kernel.buffer {fast, offset = 0 : i64}
module @a_phase_holds_all_its_buffers_and_the_rest_go_off_chip attributes {kernel.target = #gpu} {
  kernel.schedule train {
    %a = kernel.buffer : <f32[16]>
    %b = kernel.buffer : <f32[16]>
    %c = kernel.buffer : <f32[16]>
    %d = kernel.buffer : <f32[16]>
    kernel.steps {
      kernel.nest (%i) in [16] {
        %0 = kernel.load %a[%i] : <f32[16]>
      }
      kernel.nest (%i) in [16] {
        %0 = kernel.load %b[%i] : <f32[16]>
      }
      kernel.nest (%i) in [16] {
        %0 = kernel.load %c[%i] : <f32[16]>
      }
      kernel.sync
      kernel.nest (%i) in [16] {
        %0 = kernel.load %d[%i] : <f32[16]>
      }
      kernel.sync
    }
  }
}
