// Says whether two samples are alike. Both pass through the same weights.
snn.model @siamese {
  %left = input "left" : f32[rows, 12]
  %right = input "right" : f32[rows, 12]
  %alike = input "alike" : f32[rows]

  %w = parameter "encoder.weight", init = kaiming_uniform : f32[32, 12]
  %b = parameter "encoder.bias", init = zeros : f32[32]
  %left_h = dense %left, %w, %b
  %right_h = dense %right, %w, %b
  %left_code = gelu %left_h
  %right_code = gelu %right_h

  %difference = sub %left_code, %right_code
  %distance = abs %difference
  %kept = dropout %distance, p = 0.1
  %column = linear "head" %kept, features = 1
  %logit = reshape %column, shape = [rows]
  %probability = sigmoid %logit
  output "probability" %probability

  %loss = bce_with_logits %logit, %alike
  adamw %loss, lr = 3e-3, clip_norm = 1
}
