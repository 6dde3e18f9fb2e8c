// Learns the exponential of a 2 x 2 matrix.
snn.model @matexp_mlp {
  %x = input "x" : f32[rows, 4]
  %y = input "y" : f32[rows, 4]

  %h1 = linear "0" %x, features = 32
  %a1 = tanh %h1
  %h2 = linear "2" %a1, features = 16
  %a2 = tanh %h2
  %prediction = linear "4" %a2, features = 4
  output "prediction" %prediction

  %loss = mse %prediction, %y
  adam %loss, lr = 1e-3
}
