// A model with no data to check, whose steps on CUDA need no waiting for.
snn.model @regressor {
  %x = input "x" : f32[rows, 4]
  %y = input "y" : f32[rows, 1]
  %prediction = linear "out" %x, features = 1
  output "prediction" %prediction
  %loss = mse %prediction, %y
  sgd %loss, lr = 0.05
}
