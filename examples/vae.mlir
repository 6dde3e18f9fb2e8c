// A variational autoencoder of 28 x 28 pixels from 0 to 255, with 16 latent dimensions.
snn.model @vae {
  %pixels = input "x" : f32[rows, 784]
  %x = div %pixels, 255

  %h = linear "encoder" %x, features = 128
  %a = relu %h
  %mean = linear "mean" %a, features = 16
  %log_std = linear "log_std" %a, features = 16
  output "code" %mean

  %std = exp %log_std
  %noise = randn_like %std
  %offset = mul %std, %noise
  %z = add %mean, %offset
  %g = linear "decoder" %z, features = 128
  %b = relu %g
  %logits = linear "pixels" %b, features = 784
  %pixel_losses = bce_with_logits %logits, %x, reduction = none
  %reconstruction = sum %pixel_losses, axes = 1

  // The divergence from the standard normal: (mean^2 + std^2 - 1) / 2 - log(std).
  %mean2 = square %mean
  %variance = square %std
  %moment = add %mean2, %variance
  %excess = sub %moment, 1
  %half = div %excess, 2
  %divergences = sub %half, %log_std
  %divergence = sum %divergences, axes = 1

  // The caller can anneal this between steps.
  %beta = hyperparameter "beta", value = 1
  %penalty = mul %beta, %divergence
  %losses = add %reconstruction, %penalty
  %loss = mean %losses
  adam %loss
}
