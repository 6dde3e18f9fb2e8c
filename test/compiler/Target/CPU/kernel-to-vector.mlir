// RUN: smallnn-opt %s --split-input-file --snn-kernel-to-vector | FileCheck %s

#avx2 = #kernel.target<vector_bytes = 32, registers = 16, fast_bytes = 32768, local_bytes = 524288>

// CHECK-LABEL: module @a_block_loads_each_operand_once
// CHECK: func.func @train_workspace(
// CHECK: func.func @train(
// CHECK-COUNT-2: llvm.load {{.*}} -> vector<8xf32>
// CHECK-NOT: -> vector<8xf32>
// CHECK-COUNT-6: llvm.store {{.*}} : vector<8xf32>
// CHECK-NOT: vector<8xf32>
module @a_block_loads_each_operand_once attributes {kernel.target = #avx2} {
  prim.slot @w parameter "w" : tensor<3x1xf32>
  kernel.schedule train attributes {row_capacity = 64} {
    %w = kernel.slot @w : <f32[3, 1]>
    %x = kernel.buffer {inner_axis = 0, offset = 0} : <f32[rows, 1]>
    %z = kernel.buffer {inner_axis = 0, offset = 256} : <f32[rows, 3]>
    kernel.steps {
      kernel.nest lanes 8 along 0 block [16, 3] (%r, %o) in [rows, 3] {
        %0 = kernel.reduce sum -> f32 (%i) in [1] {
          %1 = kernel.load %x[%r, %i] : <f32[rows, 1]>
          %2 = kernel.load %w[%o, %i] : <f32[3, 1]>
          %3 = arith.mulf %1, %2 : f32
          kernel.yield %3 : f32
        }
        kernel.store %0, %z[%r, %o] : <f32[rows, 3]>
      }
    }
  }
}

// -----

#avx2 = #kernel.target<vector_bytes = 32, registers = 16, fast_bytes = 32768, local_bytes = 524288>

// CHECK-LABEL: module @a_tail_touches_only_its_own_elements_of_a_slot
// CHECK: llvm.load {{.*}} -> vector<8xf32>
// CHECK: llvm.store {{.*}} : vector<8xf32>
// CHECK: llvm.load {{.*}} -> vector<3xf32>
// CHECK: llvm.store {{.*}} : vector<3xf32>
module @a_tail_touches_only_its_own_elements_of_a_slot attributes {kernel.target = #avx2} {
  prim.slot @w parameter "w" : tensor<11xf32>
  kernel.schedule train {
    %w = kernel.slot @w : <f32[11]>
    kernel.steps {
      kernel.nest commits lanes 8 along 0 (%i) in [11] {
        %0 = kernel.load %w[%i] : <f32[11]>
        %1 = arith.negf %0 : f32
        kernel.store %1, %w[%i] : <f32[11]>
      }
    }
  }
}

// -----

#avx2 = #kernel.target<vector_bytes = 32, registers = 16, fast_bytes = 32768, local_bytes = 524288>

// CHECK-LABEL: module @a_dot_product_masks_its_tail_by_select
// CHECK: %[[MASK:.*]] = arith.constant dense<[true, true, true, false, false, false, false, false]>
// CHECK: arith.select %[[MASK]]
module @a_dot_product_masks_its_tail_by_select attributes {kernel.target = #avx2} {
  prim.slot @w parameter "w" : tensor<11xf32>
  kernel.schedule train {
    %w = kernel.slot @w : <f32[11]>
    %s = kernel.buffer {offset = 0} : <f32[]>
    kernel.steps {
      kernel.nest () in [] {
        %0 = kernel.reduce sum -> f32 lanes 8 along 0 (%i) in [11] {
          %1 = kernel.load %w[%i] : <f32[11]>
          kernel.yield %1 : f32
        }
        kernel.store %0, %s[] : <f32[]>
      }
    }
  }
}

// -----

#avx2 = #kernel.target<vector_bytes = 32, registers = 16, fast_bytes = 32768, local_bytes = 524288>
#rows = #prim.symbols<rows>

// With no row capacity, the table has one place for each row of the batch and none to pad into.
// CHECK-LABEL: module @lanes_over_features_do_not_pad_the_table_of_rows
// CHECK: llvm.alloca
// CHECK: %[[ROWS:.*]] = arith.minsi
// CHECK-NOT: scf.for
// CHECK: scf.for %{{.*}} = %{{.*}} to %[[ROWS]] step
// CHECK-NOT: scf.for
// CHECK: llvm.store {{.*}} : vector<1xi64>
module @lanes_over_features_do_not_pad_the_table_of_rows attributes {kernel.target = #avx2} {
  prim.slot @x input "x" : tensor<?x8xf32, #rows>
  kernel.schedule evaluate {
    %x = kernel.slot @x : <f32[rows, 8]>
    %s = kernel.buffer {offset = 0} : <f32[]>
    kernel.steps {
      kernel.nest () in [] {
        %0 = kernel.reduce sum -> f32 lanes 8 along 1 (%r, %i) in [rows, 8] {
          %1 = kernel.load %x[%r, %i] : <f32[rows, 8]>
          kernel.yield %1 : f32
        }
        kernel.store %0, %s[] : <f32[]>
      }
    }
  }
}

// -----

#avx2 = #kernel.target<vector_bytes = 32, registers = 16, fast_bytes = 32768, local_bytes = 524288>

// CHECK-LABEL: module @a_contraction_masks_both_factors_and_not_the_product
// CHECK: %[[LEFT:.*]] = arith.select {{.*}} vector<8xf32>
// CHECK: %[[RIGHT:.*]] = arith.select {{.*}} vector<8xf32>
// CHECK-NEXT: %[[TERM:.*]] = arith.mulf %[[LEFT]], %[[RIGHT]]
// CHECK-NEXT: arith.addf {{.*}}%[[TERM]]
module @a_contraction_masks_both_factors_and_not_the_product attributes {kernel.target = #avx2} {
  prim.slot @w parameter "w" : tensor<2x11xf32>
  kernel.schedule train {
    %w = kernel.slot @w : <f32[2, 11]>
    %s = kernel.buffer {offset = 0} : <f32[2]>
    kernel.steps {
      kernel.nest (%o) in [2] {
        %0 = kernel.reduce sum -> f32 lanes 8 along 0 (%i) in [11] {
          %1 = kernel.load %w[%o, %i] : <f32[2, 11]>
          %2 = kernel.load %w[1, %i] : <f32[2, 11]>
          %3 = arith.mulf %1, %2 : f32
          kernel.yield %3 : f32
        }
        kernel.store %0, %s[%o] : <f32[2]>
      }
    }
  }
}
