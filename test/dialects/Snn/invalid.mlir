// RUN: smallnn-opt %s --split-input-file --verify-diagnostics

snn.model @misspelt_op {
  // expected-error @below {{unknown op `rellu`; did you mean `relu`?}}
  %a = rellu 1
}

// -----

snn.model @unknown_setting {
  // expected-error @below {{`linear` has no setting `width`; its settings are features, bias, init, bias_init, frozen}}
  %a = linear "a" [1], width = 3
}

// -----

snn.model @setting_where_none_is_taken {
  // expected-error @below {{`relu` has no setting `slope`; it takes none}}
  %a = relu 1, slope = 3
}

// -----

snn.model @repeated_setting {
  // expected-error @below {{`dropout` has `p` twice; its settings are p}}
  %a = dropout 1, p = 0.1, p = 0.2
}

// -----

snn.model @missing_setting {
  // expected-error @below {{`linear` needs the setting `features`: an integer, 1 or more}}
  %a = linear "a" [1]
}

// -----

snn.model @fraction_for_integer {
  // expected-error @below {{`linear` needs `features` to be an integer, 1 or more; its settings are}}
  %a = linear "a" [1], features = 2.5
}

// -----

snn.model @number_for_flag {
  // expected-error @below {{`sum` needs `keepdims` to be true or false}}
  %a = sum 1, keepdims = 1
}

// -----

snn.model @number_out_of_range {
  // expected-error @below {{`adam` needs `beta1` to be a number from 0 to just below 1}}
  adam 1, beta1 = 1
}

// -----

snn.model @infinite_setting {
  // expected-error @below {{`sgd` needs `lr` to be a finite number, 0 or more}}
  sgd 1, lr = inf
}

// -----

snn.model @unknown_choice {
  // expected-error @below {{`mse` needs `reduction` to be one of mean, sum, none}}
  %a = mse 1, 2, reduction = average
}

// -----

snn.model @quoted_choice {
  // expected-error @below {{expected a number, a list, or a word without quotes}}
  %a = mse 1, 2, reduction = "sum"
}

// -----

snn.model @reversed_uniform {
  // expected-error @below {{`parameter` needs `init` to be a number, a list, zeros,}}
  %a = parameter "a", init = uniform(1, 0) : f32[2]
}

// -----

snn.model @two_inferred_sizes {
  // expected-error @below {{`reshape` needs `shape` to be a list of sizes, `rows`, `time` and at most one -1}}
  %a = reshape 1, shape = [-1, -1]
}

// -----

snn.model @operand_after_setting {
  // expected-error @below {{`mse` takes its operands before its settings}}
  %a = mse 1, reduction = sum, 2
}

// -----

snn.model @operand_without_percent {
  // expected-error @below {{`relu` expects a %value, a number, a list or `key = value`, but found `x`}}
  %a = relu x
}

// -----

snn.model @name_where_none_is_taken {
  // expected-error @below {{`relu` expects a %value, a number or a list here}}
  %a = relu "a" 1
}

// -----

snn.model @too_few_operands {
  // expected-error @below {{`dense` takes 2 to 3 operands (x, weight, bias), but has 1}}
  %a = dense 1
}

// -----

snn.model @too_many_operands {
  // expected-error @below {{`max` takes 1 operand (x), but has 2}}
  %a = max 1, 2
}

// -----

snn.model @use_before_definition {
  // expected-error @below {{`relu` uses a value before its definition}}
  %a = relu %b
  // expected-note @below {{it is defined here}}
  %b = relu 1
}

// -----

snn.model @number_too_large {
  // expected-error @below {{`1e999` is not a number that an f64 can hold}}
  %a = constant 1e999
}

// -----

snn.model @malformed_number {
  // expected-error @below {{`1x` is not a number that an f64 can hold}}
  %a = constant 1x
}

// -----

snn.model @ragged_list {
  // expected-error @below {{`constant` needs each list to hold numbers, or lists of one length, and not to be empty}}
  %a = constant [[1, 2], [3]]
}

// -----

snn.model @deep_list {
  // expected-error @below {{lists are nested deeper than the limit of 8}}
  %a = constant [[[[[[[[[1]]]]]]]]]
}

// -----

snn.model @missing_name {
  // expected-error @below {{`input` needs a name in double quotes}}
  %a = input : f32
}

// -----

snn.model @empty_name {
  // expected-error @below {{`input` has a name of 0 bytes, but a name takes 1 to 200}}
  %a = input "" : f32
}

// -----

snn.model @line_break_in_name {
  // expected-error @below {{`input` needs a name in UTF-8, without control characters}}
  %a = input "a\n" : f32
}

// -----

snn.model @missing_type {
  // expected-error @below {{`input` needs a type}}
  %a = input "a"
}

// -----

snn.model @needless_type {
  // expected-error @below {{`relu` takes no type: the compiler infers it}}
  %a = relu 1 : f32
}

// -----

snn.model @unknown_dtype {
  // expected-error @below {{expected f32, f64, i64 or bool, as in `f32[rows, 8]`}}
  %a = input "a" : f16[rows]
}

// -----

snn.model @empty_axis {
  // expected-error @below {{expected a size of at least 1, `rows` or `time`}}
  %a = input "a" : f32[rows, 0]
}

// -----

snn.model @internal_symbol {
  // expected-error @below {{`input` cannot have the type f32[workers]}}
  %a = input "a" : f32[workers]
}

// -----

snn.model @too_many_axes {
  // expected-error @below {{a tensor has 9 axes, but the limit is 8}}
  %a = input "a" : f32[1, 1, 1, 1, 1, 1, 1, 1, 1]
}

// -----

snn.model @element_count_overflows {
  // expected-error @below {{a tensor of shape [4294967296, 4294967296] is over the limit of 268435456 elements}}
  %a = input "a" : f32[4294967296, 4294967296]
}

// -----

snn.model @foreign_op {
  // expected-error @below {{`arith.constant` cannot be part of a model}}
  %a = arith.constant 1 : i32
}

// -----

snn.model @generic_form_checks_settings {
  // expected-error @below {{attribute 'p' failed to satisfy constraint: a number from 0 to 1}}
  %a = "snn.dropout"() <{literals = [1.0], p = "half"}> : () -> !snn.value
}

// -----

snn.model @generic_form_checks_keys {
  // expected-error @below {{`relu` has no setting `slope`}}
  %a = "snn.relu"() {literals = [1.0], slope = 1.0} : () -> !snn.value
}

// -----

snn.model @generic_form_checks_literals {
  // expected-error @below {{`relu` needs one unit in `literals` for each SSA operand}}
  %a = "snn.relu"() <{literals = [unit]}> : () -> !snn.value
}

// -----

// expected-error @below {{a model's name must be a C identifier}}
snn.model @my.model {}

// -----

snn.model @scan_without_a_binding {
  %x = input "x" : f32[rows, 4]
  // expected-error @below {{`scan` expects `%step in %sequence` or `%state = %first` here}}
  %a = scan %x {
    yield %x
  }
}

// -----

snn.model @scan_without_a_sequence {
  %x = input "x" : f32[rows, 4]
  // expected-error @below {{`scan` needs a sequence}}
  %a = scan %h = %x {
    yield %h
  }
}

// -----

snn.model @scan_without_yield {
  %x = input "x" : f32[rows, 4]
  // expected-error @below {{`scan` needs `yield` at the end of its body}}
  %a = scan %s in %x {
    %r = relu %s
  }
}

// -----

snn.model @output_in_a_scan {
  %x = input "x" : f32[rows, 4]
  %a = scan %s in %x {
  // expected-error @below {{`output` cannot stand inside a scan}}
    output "s" %s
    yield %s
  }
}

// -----

snn.model @value_for_a_number {
  %x = input "x" : f32[rows, 4]
  // expected-error @below {{`elu` needs `alpha` to be a finite number}}
  %a = elu %x, alpha = %x
}

// -----

snn.model @unknown_entry {
  // expected-error @below {{`output` needs `entries` to be a list of train, gradients, evaluate and predict}}
  output "a" 1, entries = [initialize]
}

// -----

snn.model @generic_form_checks_references {
  // expected-error @below {{`dropout` has a setting that refers to no operand}}
  %a = "snn.dropout"() <{literals = [1.0], p = #snn.operand<0>}> : () -> !snn.value
}
