// The model of the runtime's and smallnn-run's tests, and of the checkpoints stored beside it.
snn.model @classifier {
  %x = input "x" : f32[rows, 4]
  %y = input "y" : i64[rows]
  %logits = linear "out" %x, features = 3
  output "logits" %logits
  %loss = cross_entropy %logits, %y
  adam %loss, lr = 0.05
}
