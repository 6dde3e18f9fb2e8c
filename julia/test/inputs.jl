model = model_of(CLASSIFIER)
data = labelled(6)
loss = evaluate(model, data)

@testset "any array of real numbers will do" begin
    (; x, y) = data
    padded = hcat(x, x)
    for same in (
        Float64.(x), Any[x;], permutedims(x)', view(padded, :, 7:12), view([x; x], 5:8, :),
        view(padded[:, [1, 7, 2, 8, 3, 9, 4, 10, 5, 11, 6, 12]], :, 1:2:12), view(x, :, [1:6;]),
        reshape(view(vec(padded), 25:48), 4, 6), PermutedDimsArray(permutedims(x), (2, 1)),
    )
        @test evaluate(model, (x = same, y)) == loss
    end
    for same in (UInt8.(y), Float32.(y), view(reverse(y), 6:-1:1))
        @test evaluate(model, (y = same, x)) == loss
    end
    @test predict(model, (x = x .> 0,)) == predict(model, (x = Float32.(x .> 0),))
end

@testset "contiguous arrays are not copied" begin
    x = randn(Float32, 4, 100_000)
    for same in (x, view(x, :, 2:90_000), reshape(view(vec(x), 5:400_000), 4, :))
        _, (tensor,) = SmallNN.stage_all(model.inputs, (x = same,), SmallNN.PREDICT)
        @test tensor.data == pointer(same)
    end
end

@testset "errors use Julia's axes and positions" begin
    (; x, y) = data
    @test_throws DimensionMismatch step!(model, (x = x', y))
    @test_throws "input 'x' has size (6, 4), but the model takes (4, batch)" begin
        step!(model, (x = x', y))
    end
    @test_throws "input 'x' has size (4,)" predict(model, (x = x[:, 1],))
    @test_throws "input 'x' has size (4, 0)" predict(model, (x = x[:, 1:0],))
    @test_throws "input 'y' has size (3, 6), but the model takes (batch,)" begin
        step!(model, (; x, y = (1:3) .== y'))
    end
    @test_throws "input 'y' has 5 samples, but input 'x' has 6" begin
        fit!(model, (; x, y = y[1:5]); epochs = 1, batchsize = 2)
    end
    @test_throws "input 'y' is missing; the model takes Int64 (batch,)" step!(model, (; x))
    @test_throws "input 'x' is missing" predict(model, (;))
    @test_throws "no input 'z'; it has 'x', 'y'" step!(model, (; x, y, z = y))
    @test_throws "input 'x' is a String" predict(model, (x = "text",))
    @test_throws "input 'y' has 1.5 at [2], which is no Int64" begin
        step!(model, (; x, y = [1, 1.5, 1, 1, 1, 1]))
    end
    @test_throws "input 'x' has missing at [2, 1]" predict(model, (x = [1; missing; 1; 1;;],))
    @test progress(model).steps == 0

    error = thrown(() ->
        fit!(model, (; x, y = [1, 1, 1, 1, 4, 1]); epochs = 1, batchsize = 2, shuffle = false))
    @test error isa DataError && error.sample == 5
    @test occursin("found 3 in sample 5 (indices here count from 0", error.message)
    @test progress(model).steps == 2
    initialize!(model)
end

@testset "labels count from 1 unless told otherwise" begin
    (; x, y) = data
    error = thrown(() -> step!(model, (; x, y = [1, 2, 0, 1, 2, 0])))
    @test error isa DataError && error.sample == 3
    @test occursin("count_from = (y = 0,)", error.message)
    @test predict(model, (; x, y = zero(y))) == predict(model, (; x))
    @test evaluate(model, (; x, y = [y[1:4]; -100; -100])) ≈
        evaluate(model, (x = x[:, 1:4], y = y[1:4]))

    from_zero = model_of(CLASSIFIER; count_from = (y = 0, class = 0))
    @test evaluate(from_zero, (; x, y = y .- 1)) == loss
    @test predict(from_zero, (; x)).class == predict(model, (; x)).class .- 1
    @test_throws "'x', which is no i64" model_of(CLASSIFIER; count_from = (x = 0,))
    @test_throws "not from 2" model_of(CLASSIFIER; count_from = (y = 2,))
end

@testset "integers of unknown meaning must be declared" begin
    body = """
        %n = input "n" : i64[rows]  // %v = one_hot %n
        %twice = mul %n, 2
        output "twice" %twice
    """
    @test_throws "whether its input 'n' holds indices" model_of(body)
    @test_throws "whether its output 'twice' holds indices" model_of(body; count_from = (n = 0,))
    @test predict(model_of(body; count_from = (n = 0, twice = 0)), (n = 0:2,)).twice == [0, 2, 4]
    @test_throws "whether its input 'n' holds indices" model_of("""
        %x = input "x" : f32[rows, time]
        %n = input "n" : i64[rows]
        %hot = one_hot %n, classes = 3
        %all = scan %v in %x, axis = 1, lengths = %n { yield %v }
        output "all" %all
    """)
end

@testset "indices are found through views and scans, and the batch is last in any model" begin
    sequences = model_of(raw"""
        %x = input "x" : f64[time, rows, 2]
        %tokens = input "a \\\"token\22" : i64[rows, time]
        %picks = input "picks" : i64[rows]
        %scale = input "scale" : f64
        %mask = input "mask" : bool[rows, 1]
        %sums = cumsum %x, axis = 0
        %scaled = mul %sums, %scale
        %masked = where %mask, %scaled, 0
        output "sums" %masked
        %total = sum %x
        output "total" %total
        %table = constant [10, 20, 30] : f64[3]
        %looked:1 = scan %token in %tokens, axis = 1 {
          %value = index_select
            %table, %token
          yield %value
        }
        output "looked" %looked#0
        %column = reshape %picks, shape = [rows, 1]
        %picked = gather [[1, 2, 4]], %column, wrap = true
        %wide = cast %picked, dtype = f64
        output "picked" %wide
    """)
    x, tokens = randn(2, 3, 3), [1 2 3; 3 3 1; 2 1 1]
    mask = [true, false, true]
    result =
        predict(sequences, (; x, var"a \"token\"" = tokens, picks = [1, 3, -1], scale = 2, mask))
    @test result.sums ≈ 2 * cumsum(x; dims = 2) .* reshape(mask, 1, 1, :)
    @test result.total ≈ sum(x)
    @test result.looked == 10 * tokens
    @test result.picked == [1 4 4]
    @test occursin("input x: Float64 (2, time, batch)", repr("text/plain", sequences))
    @test occursin("input picks: Int64 (batch,), counted from 1", repr("text/plain", sequences))
end
