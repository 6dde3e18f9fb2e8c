// RUN: smallnn-opt %s --split-input-file --snn-expand-math | FileCheck %s

// CHECK-LABEL: func.func @single_precision_stays_in_vectors
// CHECK-NOT: {{math.(tanh|exp|log)|call}}
// CHECK: return
func.func @single_precision_stays_in_vectors(%x: vector<8xf32>) -> vector<8xf32> {
  %0 = math.tanh %x : vector<8xf32>
  %1 = math.expm1 %0 : vector<8xf32>
  %2 = math.exp %1 : vector<8xf32>
  %3 = math.log %2 : vector<8xf32>
  return %3 : vector<8xf32>
}

// CHECK-LABEL: func.func @double_precision_exponentials_stay_in_vectors
// CHECK-NOT: {{math.(tanh|exp)|call}}
// CHECK: return
func.func @double_precision_exponentials_stay_in_vectors(%x: vector<4xf64>) -> vector<4xf64> {
  %0 = math.tanh %x : vector<4xf64>
  %1 = math.expm1 %0 : vector<4xf64>
  %2 = math.exp %1 : vector<4xf64>
  return %2 : vector<4xf64>
}

// CHECK-LABEL: func.func @other_functions_call_the_c_library
// CHECK-COUNT-2: call @log1p(
// CHECK: call @sinf(
func.func @other_functions_call_the_c_library(%x: vector<2xf64>, %y: f32)
    -> (vector<2xf64>, f32) {
  %0 = math.log1p %x : vector<2xf64>
  %1 = math.sin %y : f32
  return %0, %1 : vector<2xf64>, f32
}

// CHECK-LABEL: func.func @a_maximum_keeps_either_nan
// CHECK-SAME: (%[[A:.*]]: f32, %[[B:.*]]: f32)
// CHECK: %[[WINS:.*]] = arith.cmpf ogt, %[[A]], %[[B]]
// CHECK: %[[MAX:.*]] = arith.select %[[WINS]], %[[A]], %[[B]]
// CHECK: %[[NAN:.*]] = arith.cmpf uno, %[[A]], %[[A]]
// CHECK: arith.select %[[NAN]], %[[A]], %[[MAX]]
func.func @a_maximum_keeps_either_nan(%a: f32, %b: f32) -> f32 {
  %0 = arith.maximumf %a, %b : f32
  return %0 : f32
}

// -----

// CHECK-LABEL: module @whole_registers_go_to_the_vector_library
// CHECK: call @_ZGVdN4v_erf(
// CHECK: call @_ZGVbN4vv_powf(
// CHECK-COUNT-8: call @log(
module @whole_registers_go_to_the_vector_library attributes {cpu.vector_library_bytes = 32} {
  func.func @f(%x: vector<4xf64>, %y: vector<4xf32>, %wide: vector<8xf64>)
      -> (vector<4xf64>, vector<4xf32>, vector<8xf64>) {
    %0 = math.erf %x : vector<4xf64>
    %1 = math.powf %y, %y : vector<4xf32>
    %2 = math.log %wide : vector<8xf64>
    return %0, %1, %2 : vector<4xf64>, vector<4xf32>, vector<8xf64>
  }
}
