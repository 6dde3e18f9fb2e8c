data = labelled(20)

@testset "compiling and loading fail with exceptions" begin
    path = joinpath(mktempdir(), "wrong.mlir")
    write(path, "snn.model @wrong {\n  %x = input \"x\" : f32[rows]\n  %y = linear \"l\" %x\n}")
    error = thrown(() -> SmallNN.compile_file(path))
    @test error isa CompileError && occursin("wrong.mlir:3:", error.message)
    @test thrown(() -> SmallNN.load(path)).status == SmallNN.BAD_FILE
    @test_throws "absent.so" SmallNN.load("absent.so")
    @test_throws "must be one of" model_of(CLASSIFIER; target = :tpu)
    @test_throws "z80" model_of(CLASSIFIER; cpu = "z80")
    withenv("SMALLNN_LIBRARY_DIR" => dirname(path)) do
        @test_throws "Set SMALLNN_LIBRARY_DIR" SmallNN.open_library("libsmallnn.so.0")
    end
end

"Each loaded model has mappings of its own."
mapping_count() = count(contains("memfd:"), eachline("/proc/self/maps"))

@testset "a step.so is the compiled model, and is freed" begin
    source, path = joinpath.(mktempdir(), ("model.mlir", "step.so"))
    write(source, "snn.model @test {\n$CLASSIFIER}")
    run(`$(ENV["SMALLNN_LIBRARY_DIR"])/../bin/smallnnc $source -o $path`)
    model = SmallNN.load(path; seed = 3, threads = 1)
    train(model) = fit!(model, data; epochs = 2, batchsize = 8)
    @test train(model) == train(model_of(CLASSIFIER; seed = 3))

    GC.gc()
    before = mapping_count()
    others = Any[nothing]
    fetch(@async (others[1] = SmallNN.load(path); nothing))
    @test mapping_count() > before
    others[1] = nothing
    GC.gc()
    @test mapping_count() == before

    w, (; logits) = weights(model), predict(model, data)
    @test_throws "cannot be copied" deepcopy(model)
    close(model)
    close(model)
    @test !isopen(model) && mapping_count() < before
    @test_throws "the model is closed" step!(model, data)
    @test logits ≈ classify(w, data.x)

    @testset "threads train separate models, and cannot share one" begin
        long(seed) =
            fit!(SmallNN.load(path; seed, threads = 1), data; epochs = 20_000, batchsize = 8)
        tasks = [Threads.@spawn long(seed) for seed in 1:2]
        GC.gc()
        @test fetch.(tasks) == long.(1:2)

        shared = SmallNN.load(path)
        SmallNN.with_handle(shared) do _
            @test fetch(Threads.@spawn thrown(() -> step!(shared, data))) isa
                ConcurrencyViolationError
            @test_throws ConcurrencyViolationError close(shared)
        end
        @test isfinite(step!(shared, data))
    end
end
