// Takes four named columns, and ignores two of them.
snn.model @tiny_mlp {
  %data1 = input "data1" : f32[rows, 1]
  %data2 = input "data2" : f32[rows, 1]
  %data3 = input "data3" : f32[rows, 1]
  %data4 = input "data4" : f32[rows, 10, 5]
  %y = input "y" : f32[rows, 1]

  %x = concat %data1, %data2
  %h = linear "0" %x, features = 10
  %a = relu %h
  %prediction = linear "2" %a, features = 1
  output "prediction" %prediction

  %loss = mse %prediction, %y
  adam %loss, lr = 1e-3
}
