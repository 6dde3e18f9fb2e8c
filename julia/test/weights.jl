# Square weights are the rule here, since a wrong layout then raises no error.

random(size...) = randn(Float32, size...) / 2
affine(size...; bias = size[end]) = (weight = random(size...), bias = random(bias))
cell(gates, bias = :bias) =
    (; Wi = random(3gates, 3), Wh = random(3gates, 3), bias => random(3gates))

"As in Flux, a layer is a struct, with more than arrays in it."
struct Dense
    weight::Matrix{Float64}
    bias::Union{Vector{Float64},Bool}
    σ::Function
end

@testset "images" begin
    model = model_of("""
        %x = input "x" : f32[rows, 2, 5, 4]
        %a = conv "conv" %x, features = 2, kernel = 2
        %b = batch_norm "batch" %a
        %c = conv_transpose "up" %b, features = 2, kernel = 2
        %d = group_norm "group" %c, groups = 2
        %e = layer_norm "layer" %d, dims = 2
        %flat = reshape %e, shape = [rows, -1]
        %y = linear "out" %flat, features = 40
        output "y" %y
        %rows = reshape %x, shape = [rows, 2, 20]
        %line = conv "line" %rows, features = 3, kernel = 4
        output "line" %line
    """)
    w = (
        conv = affine(2, 2, 2, 2),
        batch = (γ = random(2), β = random(2), μ = random(2), σ² = rand(Float32, 2) .+ 1),
        up = affine(2, 2, 2, 2), group = (γ = random(2), β = random(2)),
        layer = (diag = (scale = random(4, 5), bias = random(4, 5)),),
        out = affine(40, 40), line = affine(4, 2, 3),
    )
    @test weights(setweights!(model, w)) == w
    x = random(4, 5, 2, 3)
    maps = group_norm(w.group, conv_transpose(w.up, batch_norm(w.batch, conv(w.conv, x))), 2)
    result = predict(model, (; x))
    @test result.y ≈ dense(w.out, reshape(layer_norm(w.layer, maps), :, 3))
    line = (weight = reshape(w.line.weight, 4, 1, 2, 3), w.line.bias)
    @test result.line ≈ conv(line, reshape(x, 20, 1, 2, 3))[:, 1, :, :]
end

@testset "sequences" begin
    model = model_of("""
        %tokens = input "tokens" : i64[rows, time]
        %x = embedding "table" %tokens, count = 3, features = 3
        %a = lstm "lstm" %x, features = 3, layers = 2, batch_first = true
        %b = gru "gru" %a, features = 3, batch_first = true
        %c = rnn "rnn" %b, features = 3, batch_first = true, bidirectional = true
        output "y" %c
        %last = select %b, axis = 1, index = -1
        %h = lstm_cell "cell" %last, features = 3, bias = false
        output "h" %h
    """)
    w = (
        table = (weight = random(3, 3),), lstm = ((cell = cell(4),), (cell = cell(4),)),
        gru = (cell = cell(3, :b),),
        rnn = (forward = (cell = cell(1),), backward = (cell = cell(1),)),
        cell = (; cell(4)..., bias = false),
    )
    tokens = rand(1:3, 4, 4)
    function expected(w)
        a = recur(lstm_cell, w.lstm[2], recur(lstm_cell, w.lstm[1], embed(w.table, tokens)))
        b = recur(gru_cell, w.gru, a)
        backward = reverse(recur(rnn_cell, w.rnn.backward, reverse(b; dims = 2)); dims = 2)
        h, _ = lstm_cell((; w.cell..., bias = false), b[:, end, :], (zeros(3, 4), 0))
        return [recur(rnn_cell, w.rnn.forward, b); backward], h
    end
    agrees(w) = all(Tuple(predict(model, (; tokens))) .≈ expected(w))

    # At first both of a cell's biases are random, which Flux's GRU cannot hold.
    initial, result = weights(model), predict(model, (; tokens))
    @test keys(initial.gru.cell) == (:Wi, :Wh, :bias_ih, :bias_hh)
    @test agrees(weights(setweights!(model, (; w.gru))))
    @test weights(setweights!(model, w)) == (; w..., cell = (; w.cell.Wi, w.cell.Wh))
    @test agrees(w)
    @test predict(setweights!(model, initial), (; tokens)).y ≈ result.y

    @test_throws "'lstm' has 3 layers, but the model has 2" begin
        setweights!(model, (lstm = (w.lstm..., w.lstm[1]),))
    end
    @test_throws "lack 'lstm[2].cell.Wi'" setweights!(model, (lstm = w.lstm[1:1],))
    @test_throws "'cell.bias' is not zero" setweights!(model, (cell = cell(4),))
end

@testset "a GRU that does not train its second bias stays Flux's" begin
    model = model_of("""
        %x = input "x" : f32[rows, time, 3]
        %y = gru "gru" %x, features = 3, batch_first = true
        %loss = sum %y
        sgd %loss, parameters = ["gru.weight_ih_l0", "gru.weight_hh_l0", "gru.bias_ih_l0"], lr = 0.1
    """)
    gru, x = (cell = cell(3, :b),), random(3, 4, 2)
    slope = gradients(setweights!(model, (; gru)), (; x)).gradients.gru.cell.b
    differences = map(1:9) do i
        moved(change) = (cell = (; gru.cell..., b = gru.cell.b + change * (1:9 .== i)),)
        loss(change) = sum(recur(gru_cell, moved(change), x))
        (loss(1e-3) - loss(-1e-3)) / 2e-3
    end
    @test slope ≈ differences rtol = 1e-3
    step!(model, (; x))
    @test evaluate(model, (; x)) ≈ sum(recur(gru_cell, weights(model).gru, x)) rtol = 1e-4
end

@testset "declared parameters, as in a model from PyTorch, follow their use" begin
    model = model_of("""
        %0 = input "tokens" : i64[rows] loc("train.py":1:1)
        %1 = parameter "table" : f32[3, 3] loc("train.py":2:1)
        %2 = embedding %0, weight = %1 loc("train.py":2:1)
        %3 = parameter "body.0.weight" : f32[3, 3]
        %4 = parameter "body.0.bias", frozen = true : f32[3]
        %5 = dense %2, %3, %4
        %6 = dense %5, %1
        %7 = parameter "scale" : f32
        %8 = mul %6, %7
        %9 = linear "plain" %8, features = 3, bias = false
        output "y" %9
        %loss = sum %9
        sgd %loss, lr = 1
    """)
    w = (table = random(3, 3), var"body.0" = affine(3, 3), scale = 2,
         plain = Dense(random(3, 3), false, identity))
    tokens = [3, 1, 2]
    y = predict(setweights!(model, w), (; tokens)).y
    @test y ≈ dense(w.plain, 2 * w.table' * dense(w.var"body.0", w.table[:, tokens]))
    @test weights(model).plain == (; w.plain.weight)
    @test gradients(model, (; tokens)).gradients.var"body.0".bias === nothing

    before = weights(model)
    refuses(plain) = setweights!(model, (; table = random(3, 3), plain))
    @test_throws "'plain.weight' has size (3, 2), but the model takes (3, 3)" begin
        refuses((weight = random(3, 2),))
    end
    @test_throws "'plain.weight' must be finite" refuses((weight = fill(1e300, 3, 3),))
    @test_throws "lack 'plain.weight'" refuses(random(3, 3))
    @test_throws "'plain.bias' is not zero" refuses(affine(3, 3))
    @test_throws "no layer 'other'; it has 'table', 'body.0', 'scale', 'plain'" begin
        setweights!(model, (other = 1,))
    end
    @test weights(model) == before
    setweights!(model, Dict("body.0" => Dense(random(3, 3), false, identity)))
    @test iszero(weights(model).var"body.0".bias)
end
