# Needs a GPU or the emulator, so it runs only when it is named.
on_cpu, on_gpu = model_of(CLASSIFIER), model_of(CLASSIFIER; target = :cuda)
setweights!(on_gpu, weights(on_cpu))
data, other = labelled(20), labelled(30)

@test step!(on_gpu, data) ≈ step!(on_cpu, data) rtol = 1e-5
# The callback's data must not replace the fit's on the device.
train(model) = fit!(model, data; epochs = 3, batchsize = 8, shuffle = false) do _, _
    evaluate(model, other)
end
@test train(on_gpu) ≈ train(on_cpu) rtol = 1e-5
@test predict(on_gpu, other).logits ≈ classify(weights(on_gpu), other.x)
@test gradients(on_gpu, data).gradients.out.weight ≈ gradients(on_cpu, data).gradients.out.weight

choosing = model_of(CLASSIFIER; target = :auto)
setweights!(choosing, weights(on_cpu))
@test predict(choosing, other).logits ≈ predict(on_cpu, other).logits
