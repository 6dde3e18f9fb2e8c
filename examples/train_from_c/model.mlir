// Learns y = x * x.
snn.model @parabola {
  %x = input "x" : f32[rows, 1]
  %y = input "y" : f32[rows, 1]

  %h = linear "hidden" %x, features = 16
  %a = tanh %h
  %prediction = linear "out" %a, features = 1
  output "prediction" %prediction

  %loss = mse %prediction, %y
  adam %loss, lr = 1e-2
}
