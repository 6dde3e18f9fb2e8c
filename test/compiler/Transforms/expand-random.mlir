// RUN: smallnn-opt %s --snn-expand-random --snn-simplify | FileCheck %s \
// RUN:   --implicit-check-not=prim.random --implicit-check-not=xi64 \
// RUN:   --implicit-check-not="muli {{.*}}x4xi32"

#rows = #prim.symbols<rows>
!batch = tensor<?x4xf32, #rows>

// CHECK-LABEL: module @each_element_takes_three_32_bit_products
// CHECK: prim.iota : tensor<?xi32, #rows>
// CHECK: prim.iota : tensor<4xi32>
// CHECK-COUNT-3: arith.muli {{.*}} : tensor<?x4xi32, #rows>
// CHECK: arith.sitofp
module @each_element_takes_three_32_bit_products {
  prim.slot @seed input "seed" : tensor<i64>
  prim.slot @counter input "counter" : tensor<i64>
  prim.slot @y output "y" : !batch
  prim.entry train {
    %seed = prim.read @seed : tensor<i64>
    %counter = prim.read @counter : tensor<i64>
    %y = prim.random %seed, %counter stream 3 : !batch
    prim.write @y, %y : !batch
  }
}
