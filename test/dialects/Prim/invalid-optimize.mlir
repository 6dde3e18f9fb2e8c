// RUN: smallnn-opt %s --split-input-file --verify-diagnostics

module @lacks_a_setting {
  prim.slot @w parameter "w" : tensor<f32>
  prim.slot @h hyperparameter "h" : tensor<f64>
  prim.entry train {
    %step = arith.constant dense<0> : tensor<i64>
    %dw = prim.unreached : tensor<f32>
    // expected-error @below {{lacks the setting weight_decay}}
    prim.optimize sgd {lr = @h} step %step [@w] by %dw : tensor<f32>
  }
}

// -----

module @setting_is_not_a_hyperparameter {
  prim.slot @w parameter "w" : tensor<f32>
  prim.slot @h hyperparameter "h" : tensor<f64>
  prim.entry train {
    %step = arith.constant dense<0> : tensor<i64>
    %dw = prim.unreached : tensor<f32>
    // expected-error @below {{needs @w to be a hyperparameter slot of type 'tensor<f64>'}}
    prim.optimize sgd {lr = @h, weight_decay = @w} step %step [@w] by %dw : tensor<f32>
  }
}

// -----

module @gradient_is_missing {
  prim.slot @w parameter "w" : tensor<f32>
  prim.slot @h hyperparameter "h" : tensor<f64>
  prim.entry train {
    %step = arith.constant dense<0> : tensor<i64>
    %dw = prim.unreached : tensor<f32>
    // expected-error @below {{has 2 parameters, but 1 gradients}}
    prim.optimize sgd {lr = @h, weight_decay = @h} step %step [@w, @w] by %dw : tensor<f32>
  }
}

// -----

module @parameter_is_unknown {
  prim.slot @w parameter "w" : tensor<f32>
  prim.slot @h hyperparameter "h" : tensor<f64>
  prim.entry train {
    %step = arith.constant dense<0> : tensor<i64>
    %dw = prim.unreached : tensor<f32>
    // expected-error @below {{needs @v to be a parameter slot of type 'tensor<f32>'}}
    prim.optimize sgd {lr = @h, weight_decay = @h} step %step [@v] by %dw : tensor<f32>
  }
}
