model = model_of(CLASSIFIER; ensemble = true)
data = labelled(20)
member(seed) = sethyperparameters!(SmallNN.spawn(model; seed); lr = seed / 100)
options = (epochs = 3, batchsize = 8)

@testset "each member trains as it does alone" begin
    for sets in (data, [labelled(10 + seed) for seed in 1:20])
        members = member.(1:20)
        histories = fit!(members, sets; options...)
        for seed in 1:20
            alone = member(seed)
            history = fit!(alone, sets isa Vector ? sets[seed] : sets; options...)
            @test histories[seed] ≈ history rtol = 1e-5
            @test weights(members[seed]).out.weight ≈ weights(alone).out.weight
        end
    end
end

@testset "a member that fails leaves the others alone" begin
    histories = [Float64[] for _ in 1:3]
    wrong = (; data.x, y = [data.y[1:19]; 9])
    error = thrown(() -> fit!(member.(1:3), [data, wrong, data]; options..., histories))
    index, cause = only(error.failures)
    @test (index, cause.sample) == (2, 20)
    @test occursin("Member 2: DataError", sprint(showerror, error))
    @test length.(histories) == [3, 0, 3]
    @test histories[3] ≈ fit!(member(3), data; options...) rtol = 1e-5
end

@testset "wrong arguments train no member" begin
    members = member.(1:2)
    @test_throws "twice" fit!(members[[1, 2, 1]], data; options...)
    @test_throws "2 models have 1 data sets" fit!(members, [data]; options...)
    @test_throws "input 'y' is missing" fit!(members, [data, (; data.x)]; options...)
    @test_throws "-1 threads" fit!(members, data; options..., threads = -1)
    close(members[2])
    @test_throws "closed" fit!(members, data; options...)
    @test progress(members[1]).steps == 0
end

@testset "Ctrl-C keeps the completed steps" begin
    members, many = member.(1:4), labelled(10_000)
    histories = [Float64[] for _ in members]
    train(epochs) = fit!(members, many; epochs, batchsize = 1, histories)
    train(1)
    @test is_interrupted(() -> train(typemax(Int)))
    @test length.(histories) == [progress(member).epochs for member in members]
    @test all(progress(member).steps > 10_000 for member in members)
end
