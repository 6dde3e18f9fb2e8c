// A classifier with two hidden layers of 64.
snn.model @mlp64 {
  %x = input "x" : f32[rows, 32]
  %y = input "y" : i64[rows]

  %h1 = linear "0" %x, features = 64
  %a1 = relu %h1
  %h2 = linear "2" %a1, features = 64
  %a2 = relu %h2
  %logits = linear "4" %a2, features = 10
  output "logits" %logits

  %loss = cross_entropy %logits, %y
  adam %loss, lr = 1e-3
}
