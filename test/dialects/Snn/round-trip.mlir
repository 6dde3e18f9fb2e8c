// RUN: smallnn-opt %s | smallnn-opt | FileCheck %s
// RUN: smallnn-opt %s --mlir-print-op-generic | smallnn-opt | FileCheck %s

// CHECK-LABEL: snn.model @types_name_their_symbols
snn.model @types_name_their_symbols {
  // CHECK-NEXT: input "a" : f32[time, 3, rows]
  %a = input "a" : f32[time, 3, rows]
  // CHECK-NEXT: input "b" : bool[rows]
  %b = snn.input "b" : bool[rows]
  // CHECK-NEXT: input "a \22scalar\22" : i64{{$}}
  %c = input "a \"scalar\"" : i64[]
}

// CHECK-LABEL: snn.model @numbers_are_read_as_users_type_them
snn.model @numbers_are_read_as_users_type_them {
  // CHECK-NEXT: constant [1, -0.5, 0.001, 1000, 1000, 0.025, 2, inf, -inf, -0, 1e+300]
  %a = constant [1, -0.5, 1e-3, 1e3, 1E+3, 2.5e-2, 2., inf, -inf, -0, 1e300]
  // CHECK-NEXT: constant 0.30000000000000004 : f64[2]
  %b = constant 0.30000000000000004 : f64[2]
}

// CHECK-LABEL: snn.model @literals_keep_their_place
snn.model @literals_keep_their_place {
  // CHECK-NEXT: %[[X:.*]] = input
  %x = input "x" : f32[rows, 2]
  // CHECK-NEXT: %[[A:.*]] = sub 1, %[[X]]
  %a = sub 1, %x
  // CHECK-NEXT: clamp %[[A]], {{\[}}[0, 1]], %[[X]]
  %b = clamp %a, [[0, 1]], %x
}

// CHECK-LABEL: snn.model @only_written_settings_are_printed
snn.model @only_written_settings_are_printed {
  // CHECK-NEXT: %[[W:.*]] = parameter "w", init = uniform(-1, 1), frozen = true : f32[4, 2]
  %w = parameter "w" frozen = true, init = uniform(-1, 1) : f32[4, 2]
  // CHECK-NEXT: hyperparameter "beta", value = 0.5
  %beta = hyperparameter "beta", value = 0.5
  // CHECK-NEXT: reshape %[[W]], shape = [rows, -1]
  %r = reshape %w, shape = [rows, -1]
  // CHECK-NEXT: cast %[[W]], dtype = i64
  %c = cast %w, dtype = i64
  // CHECK-NEXT: adam %[[W]], eps = 1e-10{{$}}
  adam %w, eps = 1e-10
  // CHECK-NEXT: output "w" %[[W]]
  output "w" %w
}

// CHECK-LABEL: snn.model @settings_hold_values_and_names
snn.model @settings_hold_values_and_names {
  // CHECK-NEXT: %[[X:.*]] = arange : f32[time]
  %x = arange : f32[time]
  // CHECK-NEXT: %[[N:.*]] = extent of = rows
  %n = extent of = rows
  // CHECK-NEXT: %[[R:.*]]:2 = lstm %[[X]], weights = [%[[N]], %[[X]]], h = %[[X]]
  %y, %h = lstm %x, h = %x, weights = [%n, %x]
  // CHECK-NEXT: sgd "group" %[[R]]#1, parameters = ["0.weight", "a \22b\22"]
  sgd "group" %h, parameters = ["0.weight", "a \"b\""]
}

// CHECK-LABEL: snn.model @a_scan_binds_its_arguments
snn.model @a_scan_binds_its_arguments {
  // CHECK-NEXT: %[[X:.*]] = input
  %x = input "x" : f32[4]
  // CHECK-NEXT: scan %[[H:.*]] = %[[X]], %[[S:.*]] in %[[X]], reverse = true {
  %last = scan %h = %x, %step in %x, reverse = true {
    // CHECK-NEXT: yield %[[S]], %[[H]]
    yield %step, %h
  }
}
