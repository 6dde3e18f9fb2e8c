// Classifies Fashion-MNIST: 28 x 28 pixels from 0 to 255, in ten classes.
snn.model @fashion_mlp {
  %x = input "x" : f32[rows, 784]
  %y = input "y" : i64[rows]

  %scaled = div %x, 255
  %h = linear "hidden" %scaled, features = 128
  %a = relu %h
  %logits = linear "out" %a, features = 10
  output "logits" %logits

  %loss = cross_entropy %logits, %y
  adam %loss, lr = 1e-3
}
