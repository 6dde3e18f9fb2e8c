// RUN: smallnn-opt %s --snn-vector-to-llvm | FileCheck %s

// CHECK-LABEL: llvm.func @a_multiply_add_is_fused_only_where_the_cpu_can
// CHECK: llvm.cond_br
// CHECK: llvm.intr.fmuladd
func.func @a_multiply_add_is_fused_only_where_the_cpu_can(%x: vector<4xf32>, %n: i64)
    -> vector<4xf32> {
  %one = arith.constant 1 : i64
  %0 = scf.for %i = %one to %n step %one iter_args(%sum = %x) -> vector<4xf32> : i64 {
    %1 = math.fma %x, %x, %sum : vector<4xf32>
    scf.yield %1 : vector<4xf32>
  }
  return %0 : vector<4xf32>
}
