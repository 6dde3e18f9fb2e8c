// LeNet-5, for images of 28 by 28.
snn.model @lenet5 {
  %x = input "x" : f32[rows, 1, 28, 28]
  %y = input "y" : i64[rows]

  %c1 = conv "conv1" %x, features = 6, kernel = 5
  %a1 = relu %c1
  %p1 = max_pool %a1, kernel = 2
  %c2 = conv "conv2" %p1, features = 16, kernel = 5
  %a2 = relu %c2
  %p2 = max_pool %a2, kernel = 2
  %flat = reshape %p2, shape = [rows, -1]
  %h3 = linear "fc1" %flat, features = 120
  %a3 = relu %h3
  %h4 = linear "fc2" %a3, features = 84
  %a4 = relu %h4
  %logits = linear "fc3" %a4, features = 10
  output "logits" %logits

  %loss = cross_entropy %logits, %y
  adam %loss
}
