// RUN: smallnn-opt %s --snn-to-prim --split-input-file --verify-diagnostics

snn.model @embedding_without_a_table {
  %i = input "i" : i64[rows]
  // expected-error @below {{`embedding` needs either a name with `count` and `features`, or `weight`}}
  %a = embedding %i
}

// -----

snn.model @table_is_a_vector {
  %i = input "i" : i64[rows]
  %w = parameter "w" : f32[4]
  // expected-error @below {{`embedding` needs a float table of shape [count, features], but got f32[4]}}
  %a = embedding %i, weight = %w
}

// -----

snn.model @padding_past_the_table {
  %i = input "i" : i64[rows]
  // expected-error @below {{`embedding` has `padding_idx` 5, but 5 rows}}
  %a = embedding "e" %i, count = 5, features = 2, padding_idx = 5
}

// -----

snn.model @mask_of_another_shape {
  %x = input "x" : f32[rows, 4, 5]
  // expected-error @below {{`attention` cannot broadcast a mask of f32[3] to [rows, 4, 4]}}
  %a = attention %x, %x, %x, mask = [0, 0, 0]
}

// -----

snn.model @sequences_of_two_lengths {
  %x = input "x" : f32[time, rows, 3]
  %w = parameter "w" : f32[4]
  // expected-error @below {{`scan` has sequences of lengths time and 4}}
  %a = scan %s in %x, %t in %w {
    yield %s
  }
}

// -----

snn.model @too_many_axes_for_a_scan {
  %x = input "x" : f32[time, rows, 3]
  // expected-error @below {{`scan` has 2 axes for 1 sequences}}
  %a = scan %s in %x, axis = [0, 1] {
    yield %s
  }
}

// -----

snn.model @carried_value_changes_type {
  %x = input "x" : f32[time, rows, 3]
  %w = parameter "w" : f32[4]
  // expected-error @below {{`scan` carries f32[4], but yields f32[rows, 3] for it}}
  %a = scan %s in %x, %h = %w {
    yield %s
  }
}

// -----

snn.model @carried_value_is_not_yielded {
  %x = input "x" : f32[time, rows, 3]
  %w = parameter "w" : f32[4]
  // expected-error @below {{`scan` carries 2 values, but yields 1}}
  %a = scan %s in %x, %h = %w, %c = %w {
    yield %h
  }
}

// -----

snn.model @more_results_than_yielded {
  %x = input "x" : f32[time, rows, 3]
  // expected-error @below {{`scan` gives 1 of the 2 results that are named here}}
  %a, %b = scan %s in %x {
    yield %s
  }
}

// -----

snn.model @lengths_without_rows {
  %x = input "x" : f32[time, rows, 3]
  %w = parameter "w" : f32[4]
  %i = input "i" : i64[rows]
  // expected-error @below {{`scan` has `lengths`, but yields f32[4], without `rows`}}
  %a = scan %s in %x, lengths = %i {
    yield %w
  }
}

// -----

snn.model @lengths_of_floats {
  %x = input "x" : f32[time, rows, 3]
  // expected-error @below {{`gru` needs `lengths` to be i64[rows], but got f32[time, rows, 3]}}
  %a = gru "g" %x, features = 2, lengths = %x
}

// -----

snn.model @recurrence_without_weights {
  %x = input "x" : f32[time, rows, 3]
  // expected-error @below {{`lstm` needs either a name with `features`, or `weights`}}
  %a = lstm %x, features = 2
}

// -----

snn.model @recurrence_without_a_batch {
  %x = input "x" : f32[rows, 4]
  // expected-error @below {{`lstm` needs axes for length, batch and features}}
  %a = lstm "l" %x, features = 2
}

// -----

snn.model @too_many_layers {
  %x = input "x" : f32[time, rows, 3]
  // expected-error @below {{`rnn` has 1000000000 cells, but the limit is 1000}}
  %a = rnn "r" %x, features = 2, layers = 1e9
}

// -----

snn.model @too_few_weights {
  %x = input "x" : f32[time, rows, 3]
  %w = parameter "w" : f32[4]
  // expected-error @below {{`lstm` needs 4 `weights`, but has 2}}
  %a = lstm %x, weights = [%w, %w]
}

// -----

snn.model @weight_of_another_shape {
  %x = input "x" : f32[time, rows, 3]
  %w = parameter "w" : f32[4]
  // expected-error @below {{`lstm` needs `weight_ih_l0` to be f32[4, 3], but got f32[4]}}
  %a = lstm %x, weights = [%w, %w], bias = false
}

// -----

snn.model @state_of_another_shape {
  %x = input "x" : f32[time, rows, 3]
  // expected-error @below {{`gru` needs `h` to be f32[1, rows, 2], but got f32[time, rows, 3]}}
  %a = gru "g" %x, features = 2, h = %x
}

// -----

snn.model @nothing_to_slide_along {
  %x = input "x" : f32[rows, 4]
  // expected-error @below {{`max_pool` needs [batch, channels] and one or two more axes}}
  %a = max_pool %x, kernel = 2
}

// -----

snn.model @convolution_without_a_kernel {
  %x = input "x" : f32[rows, 4, 5]
  // expected-error @below {{`conv` needs either a name with `features` and `kernel`, or `weight`}}
  %a = conv "c" %x, features = 2
}

// -----

snn.model @convolution_weight_is_a_vector {
  %x = input "x" : f32[rows, 4, 5]
  %w = parameter "w" : f32[4]
  // expected-error @below {{`conv` needs a weight with 3 axes of fixed size, but got f32[4]}}
  %a = conv %x, weight = %w
}

// -----

snn.model @uneven_channels {
  %x = input "x" : f32[rows, 4, 5]
  // expected-error @below {{`conv` cannot divide 4 channels into 3 groups}}
  %a = conv "c" %x, features = 3, kernel = 1, groups = 3
}

// -----

snn.model @uneven_features {
  %x = input "x" : f32[rows, 4, 5]
  // expected-error @below {{`conv` cannot divide 3 features into 2 groups}}
  %a = conv "c" %x, features = 3, kernel = 1, groups = 2
}

// -----

snn.model @too_many_sizes {
  %x = input "x" : f32[rows, 4, 5]
  // expected-error @below {{`conv` has 2 sizes in `kernel` for f32[rows, 4, 5]}}
  %a = conv "c" %x, features = 2, kernel = [2, 2]
}

// -----

snn.model @huge_stride {
  %x = input "x" : f32[rows, 4, 5]
  // expected-error @below {{`avg_pool` has a size in `stride` over the limit}}
  %a = avg_pool %x, kernel = 1, stride = 1e15
}

// -----

snn.model @window_is_too_wide {
  %x = input "x" : f32[rows, 4, 5]
  // expected-error @below {{`conv` has a window that spans 7, but the padded axis has size 5}}
  %a = conv "c" %x, features = 2, kernel = 3, dilation = 3
}

// -----

snn.model @strided_same {
  %x = input "x" : f32[rows, 4, 5]
  // expected-error @below {{`conv` needs a stride of 1 for `padding = same`}}
  %a = conv "c" %x, features = 2, kernel = 3, stride = 2, padding = same
}

// -----

snn.model @too_much_output_padding {
  %x = input "x" : f32[rows, 4, 5]
  // expected-error @below {{`conv_transpose` needs `output_padding` to be below the stride or the dilation}}
  %a = conv_transpose "c" %x, features = 2, kernel = 3, output_padding = 1
}

// -----

snn.model @padding_cuts_everything {
  %x = input "x" : f32[rows, 4, 5]
  // expected-error @below {{`conv_transpose` has `padding` that cuts away all 5 positions}}
  %a = conv_transpose "c" %x, features = 2, kernel = 1, padding = 3
}

// -----

snn.model @window_of_only_padding {
  %x = input "x" : f32[rows, 4, 5]
  // expected-error @below {{`max_pool` has a padding of 2, over half its kernel of 3}}
  %a = max_pool %x, kernel = 3, padding = 2
}

// -----

snn.model @too_many_uneven_windows {
  %x = input "x" : f32[rows, 4, 5]
  // expected-error @below {{`adaptive_avg_pool` has 1001 windows of uneven sizes}}
  %a = adaptive_avg_pool %x, size = 1001
}

// -----

snn.model @owning_without_a_name {
  %x = input "x" : f32[rows, 4]
  // expected-error @below {{`layer_norm` needs a name to own its `bias`}}
  %a = layer_norm %x, bias = true
}

// -----

snn.model @one_running_statistic {
  %x = input "x" : f32[rows, 4]
  %w = parameter "w" : f32[4]
  // expected-error @below {{`batch_norm` takes `running_mean` and `running_var` together}}
  %a = batch_norm %x, running_mean = %w
}

// -----

snn.model @cumulative_without_a_count {
  %x = input "x" : f32[rows, 4]
  // expected-error @below {{`batch_norm` has `cumulative`, but owns no running statistics}}
  %a = batch_norm %x, cumulative = true
}

// -----

snn.model @running_statistics_in_a_scan {
  %x = input "x" : f32[time, rows, 3]
  %a = scan %s in %x {
    // expected-error @below {{`batch_norm` cannot own running statistics inside a scan}}
    %n = batch_norm "n" %s
    yield %n
  }
}

// -----

snn.model @uneven_groups {
  %x = input "x" : f32[rows, 4]
  // expected-error @below {{`group_norm` cannot divide 4 channels into 3 groups}}
  %a = group_norm %x, groups = 3
}

// -----

snn.model @too_few_gains {
  %w = parameter "w" : f32[4]
  // expected-error @below {{`weight_norm` has norms of f32[4], but gains of f32[2]}}
  %a = weight_norm %w, [1, 2]
}
