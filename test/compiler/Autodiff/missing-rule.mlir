// RUN: smallnn-opt %s --snn-differentiate --verify-diagnostics

prim.slot @x input "x" : tensor<f32>
prim.entry gradients {
  %x = prim.read @x : tensor<f32>
  // expected-error @below {{'math.atan' op is on the path of a gradient, but has no derivative rule}}
  %y = math.atan %x : tensor<f32>
  %dx = prim.grad %y : tensor<f32> wrt %x : tensor<f32>
}
