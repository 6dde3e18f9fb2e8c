// RUN: smallnn-opt %s --snn-expand-composites \
// RUN:   | FileCheck %s --implicit-check-not=math. --implicit-check-not=arith.divf

#rows = #prim.symbols<rows>
!batch = tensor<?x4xf32, #rows>

// CHECK-LABEL: module @logistic_takes_one_exp_and_one_division
// CHECK: %[[NEGATED:.*]] = arith.negf
// CHECK-NEXT: math.exp %[[NEGATED]]
// CHECK: arith.divf
module @logistic_takes_one_exp_and_one_division {
  prim.slot @x input "x" : !batch
  prim.slot @y output "y" : !batch
  prim.entry train {
    %x = prim.read @x : !batch
    %y = prim.sigmoid %x : !batch
    prim.write @y, %y : !batch
  }
}

// CHECK-LABEL: module @softplus_exponentiates_only_negatives
// CHECK: %[[SIZE:.*]] = math.absf
// CHECK-NEXT: %[[NEGATED:.*]] = arith.negf %[[SIZE]]
// CHECK-NEXT: %[[POWER:.*]] = math.exp %[[NEGATED]]
// CHECK-NEXT: math.log1p %[[POWER]]
// CHECK: arith.maximumf
module @softplus_exponentiates_only_negatives {
  prim.slot @x input "x" : !batch
  prim.slot @y output "y" : !batch
  prim.entry train {
    %x = prim.read @x : !batch
    %y = prim.softplus %x : !batch
    prim.write @y, %y : !batch
  }
}

// CHECK-LABEL: module @cross_entropy_floors_both_logarithms
// CHECK: %[[LOG:.*]] = math.log %
// CHECK-NEXT: dense<-1.000000e+02>
// CHECK: arith.maximumf %[[LOG]],
// CHECK: %[[LOG1P:.*]] = math.log1p
// CHECK: arith.maximumf %[[LOG1P]],
module @cross_entropy_floors_both_logarithms {
  prim.slot @p input "p" : !batch
  prim.slot @t input "t" : !batch
  prim.slot @y output "y" : !batch
  prim.entry train {
    %p = prim.read @p : !batch
    %t = prim.read @t : !batch
    %y = prim.binary_cross_entropy %p, %t : !batch
    prim.write @y, %y : !batch
  }
}

// CHECK-LABEL: module @unreached_is_zeros
// CHECK: %[[ZERO:.*]] = arith.constant dense<0.0
// CHECK-NEXT: prim.broadcast %[[ZERO]] axes []
module @unreached_is_zeros {
  prim.slot @y output "y" : !batch
  prim.entry train {
    %y = prim.unreached : !batch
    prim.write @y, %y : !batch
  }
}
