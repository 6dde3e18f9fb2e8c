model = model_of(CLASSIFIER; seed = 1)
data = labelled(50)
restart() = initialize!(model; seed = 1)

@testset "predict and evaluate agree with Flux's conventions" begin
    logits = classify(weights(model), data.x)
    predicted = predict(model, (; data.x))
    @test predicted.logits ≈ logits
    @test predicted.class == argmax.(eachcol(logits))
    @test predict(model, data; batchsize = 7).logits ≈ logits
    @test evaluate(model, data) ≈ cross_entropy(logits, data.y) rtol = 1e-5
    @test evaluate(model, data; batchsize = 7) ≈ cross_entropy(logits, data.y) rtol = 1e-5
    @test output(model, :class) == predicted.class
    @test_throws "did not compute the output 'logits'" output(model, :logits)
    @test_throws "no output 'z'; it has 'logits', 'class'" output(model, :z)
end

@testset "gradients are the finite differences, and a step follows them" begin
    before = weights(model)
    result = gradients(model, data)
    @test weights(model) == before
    wide = map(layer -> map(x -> Float64.(x), layer), before)
    for layer in keys(wide), field in (:weight, :bias)
        array = wide[layer][field]
        differences = map(CartesianIndices(array)) do i
            loss(value) = (array[i] = value; cross_entropy(classify(wide, data.x), data.y))
            value = array[i]
            slope = (loss(value + 1e-6) - loss(value - 1e-6)) / 2e-6
            array[i] = value
            slope
        end
        @test result.gradients[layer][field] ≈ differences rtol = 1e-4
    end
    sethyperparameters!(model; lr = 0.25)
    @test step!(model, data) ≈ result.loss
    @test weights(model).hidden.weight ≈
        before.hidden.weight - 0.25 * result.gradients.hidden.weight
end

@testset "a refused hyperparameter changes none" begin
    before = hyperparameters(restart())
    @test (before.lr, before.momentum) == (0.1, 0.5)
    @test_throws "must be at least 0" sethyperparameters!(model; lr = 1, momentum = -1)
    @test_throws "no hyperparameter 'rate'" sethyperparameters!(model; lr = 1, rate = 1)
    @test hyperparameters(model) == before
end

@testset "a fit is its steps" begin
    history = fit!(restart(), data; epochs = 2, batchsize = 20, shuffle = false)
    fitted = weights(model)
    @test progress(model) == (seed = 1, steps = 6, epochs = 2, samples = 0)
    restart()
    for loss in history
        batches = Iterators.partition(1:50, 20)
        total = sum(length(r) * step!(model, (x = data.x[:, r], y = data.y[r])) for r in batches)
        @test loss ≈ total / 50 rtol = 1e-6
    end
    @test weights(model).out.weight ≈ fitted.out.weight

    shuffled = fit!(restart(), data; epochs = 40, batchsize = 20)
    @test shuffled[1:2] != history
    @test shuffled == fit!(restart(), data; epochs = 40, batchsize = 20)
    @test count(predict(model, data).class .== data.y) >= 48
    @test fit!(model, data; epochs = 0, batchsize = 20) == []
    @test_throws "batchsize is 0" fit!(model, data; epochs = 1, batchsize = 0)
    @test_throws "-1 epochs" fit!(model, data; epochs = -1, batchsize = 1)
end

@testset "a callback may use the model, stop or throw" begin
    plain = fit!(restart(), data; epochs = 3, batchsize = 20)
    seen = []
    history = fit!(restart(), data; epochs = typemax(Int), batchsize = 20) do epoch, loss
        push!(seen, epoch => loss)
        evaluate(model, labelled(5))
        GC.gc(false)
        @test_throws "already inside a fit!" fit!(model, data; epochs = 1, batchsize = 1)
        epoch == 3 && return :stop
    end
    @test history == plain
    @test seen == [1 => plain[1], 2 => plain[2], 3 => plain[3]]

    empty!(history)
    @test_throws "mine" begin
        fit!((_...) -> error("mine"), restart(), data; epochs = 3, batchsize = 20, history)
    end
    @test fit!(model, data; epochs = 2, batchsize = 20, history) == plain
end

@testset "Ctrl-C keeps the completed steps" begin
    many = labelled(10_000)
    history = Float64[]
    train(epochs) = fit!(restart(), many; epochs, batchsize = 1, history = empty!(history))
    train(1)
    @test is_interrupted(() -> train(typemax(Int)))
    (; epochs, steps, samples) = progress(model)
    @test length(history) == epochs
    @test steps == 10_000 * epochs + samples > 0

    fit!(model, many; epochs = 1, batchsize = 1, history)
    resumed = weights(model)
    @test history == fit!(restart(), many; epochs = epochs + 1, batchsize = 1)
    @test resumed == weights(model)
end

@testset "a checkpoint goes on where it was written" begin
    path = joinpath(mktempdir(), "w.safetensors")
    fit!(restart(), data; epochs = 2, batchsize = 20)
    SmallNN.save(model, path)
    saved = weights(model)
    rest = fit!(model, data; epochs = 2, batchsize = 20)
    @test fit!(restore!(initialize!(model), path), data; epochs = 2, batchsize = 20) == rest

    restore!(initialize!(model), path; weights_only = true)
    @test (weights(model), progress(model).steps) == (saved, 0)
    SmallNN.save(model, path; weights_only = true)
    @test thrown(() -> restore!(model, path)).status == SmallNN.BAD_FILE
    @test thrown(() -> SmallNN.save(model, joinpath(path, "below"))).status == SmallNN.SYSTEM_ERROR
end

@testset "the examples train" begin
    lstm = SmallNN.compile_file(joinpath(ROOT, "examples/text_lstm.mlir"); threads = 1)
    sentences =
        (words = rand(2:10_000, 6, 8), lengths = [1, 2, 3, 4, 5, 6, 6, 6], labels = rand(1:5, 8))
    history = fit!(lstm, sentences; epochs = 40, batchsize = 8)
    @test history[end] < history[1] / 2
    w = weights(lstm)
    vectors = embed(w.embeddings, sentences.words)
    states = recur(lstm_cell, w.lstm[2], recur(lstm_cell, w.lstm[1], vectors))
    last_states = stack(states[:, n, i] for (i, n) in enumerate(sentences.lengths))
    @test predict(lstm, sentences).logits ≈ dense(w.linear, last_states)

    ude = SmallNN.compile_file(joinpath(ROOT, "examples/ude.mlir"); threads = 1)
    start = rand(Float32, 11, 4)
    observed = predict(ude, (; start)).path
    @test observed[:, 1, :] == start
    history = fit!(initialize!(ude; seed = 1), (; start, observed); epochs = 100, batchsize = 4)
    @test history[end] < history[1] / 2
end
