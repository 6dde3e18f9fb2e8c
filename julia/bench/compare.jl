# Times the package beside the C API, on the same model and data, and fails if their results differ
# or Julia takes over 10% longer. After `./dev build`, from the repository's root:
#
#     SMALLNN_LIBRARY_DIR=build/lib taskset -c 0 julia --project=julia julia/bench/compare.jl

using Printf, Random, SmallNN
using SmallNN: CError, CFitOptions, CTensor, Status

const ROOT = dirname(dirname(@__DIR__))
const FOLDER = mktempdir()
const LOOPS = joinpath(FOLDER, "loops.so")
const ROUNDS = 21
const LIMIT = 1.1

function build_loops()
    libraries = abspath(ENV["SMALLNN_LIBRARY_DIR"])
    run(`clang-22 -O2 -shared -fPIC -I$ROOT/runtime/include $(@__DIR__)/loops.c -o $LOOPS
         -L$libraries -lsmallnn`)
end

"Calls `f(handle, tensors, error)` with data that is already as C wants it."
function from_c(f, model, data)
    tensors = [CTensor(name, x) for (name, x) in pairs(data)]
    error = Ref{CError}()
    status = GC.@preserve model data f(model.handle, tensors, error)
    status == SmallNN.OK || throw(SmallNN.exception_for(status, error[]))
end

function c_steps(model, data, calls)
    loss = Ref(0.0)
    from_c(model, data) do handle, tensors, error
        @ccall LOOPS.stepLoop(
            handle::Ptr{Cvoid}, tensors::Ptr{CTensor}, length(tensors)::Csize_t, calls::Int64,
            loss::Ref{Float64}, error::Ref{CError})::Status
    end
    return loss[]
end

function c_fit(model, data, epochs, batchsize)
    losses = zeros(epochs)
    GC.@preserve losses from_c(model, data) do handle, tensors, error
        options = CFitOptions(epochs, batchsize, true, pointer(losses), C_NULL, C_NULL)
        @ccall LOOPS.snn_model_fit(
            handle::Ptr{Cvoid}, tensors::Ptr{CTensor}, length(tensors)::Csize_t,
            options::Ref{CFitOptions}, error::Ref{CError})::Status
    end
    return losses
end

function c_predictions(model, data, calls)
    result = Ref{CTensor}()
    from_c(model, data) do handle, tensors, error
        @ccall LOOPS.predictLoop(
            handle::Ptr{Cvoid}, tensors::Ptr{CTensor}, length(tensors)::Csize_t, calls::Int64,
            "output"::Cstring, result::Ref{CTensor}, error::Ref{CError})::Status
    end
    return SmallNN.copy_of(Matrix{Float32}, result[])
end

"Gives the last of `calls` results."
function repeated(f::F, model, data, calls) where {F}
    for _ in 2:calls
        f(model, data)
    end
    return f(model, data)
end

middle(values) = sort(values)[(end + 1) ÷ 2]

"The two take turns from the same state. Gives whether Julia is within the limit."
function compare(name, call, model, steps, in_c, in_julia)
    times = (Float64[], Float64[])
    for round in 0:ROUNDS
        results = map(isodd(round) ? (1, 2) : (2, 1)) do side
            initialize!(model)
            seconds = @elapsed result = (in_c, in_julia)[side]()
            round > 0 && push!(times[side], seconds / steps * 1e6)
            result
        end
        allequal(results) || error("$name: the results of C and Julia differ")
    end
    ratio = middle(times[2] ./ times[1])
    @printf("| `%s` | `%s` | %.5g | %.5g | %.3f |\n", name, call, middle.(times)..., ratio)
    return ratio <= LIMIT
end

function compare_training(file, data; batchsize, epochs, indices = ())
    model = SmallNN.compile_file(joinpath(ROOT, file); threads = 1)
    from_zero(data) = merge(data, map(x -> x .- 1, data[indices]))
    batch = map(x -> copy(selectdim(x, ndims(x), 1:batchsize)), data)
    c_data, c_batch = from_zero(data), from_zero(batch)
    steps = epochs * size(first(data))[end] ÷ batchsize
    return [
        compare(model.name, "fit!", model, steps, () -> c_fit(model, c_data, epochs, batchsize),
                () -> fit!(model, data; epochs, batchsize)),
        compare(model.name, "step!", model, steps, () -> c_steps(model, c_batch, steps),
                () -> repeated(step!, model, batch, steps)),
    ]
end

function compare_policy(; calls)
    path = joinpath(FOLDER, "policy.so")
    train = `$ROOT/.venv/bin/python $ROOT/examples/play_2048/train.py $path --games 1 --epochs 1`
    run(pipeline(train; stdout = devnull, stderr = devnull))
    model = SmallNN.load(path; threads = 1)
    data = (; board = Float32.(rand(0:8, 4, 4, 1)))
    return compare("play_2048", "predict", model, calls, () -> c_predictions(model, data, calls),
                   () -> repeated(predict, model, data, calls).output)
end

function main()
    Random.seed!(0)
    build_loops()
    column() = randn(Float32, 1, 1024)
    columns = (data1 = column(), data2 = column(), data3 = column(),
               data4 = randn(Float32, 5, 10, 1024), y = column())
    sentences = (words = rand(2:10_000, 80, 128), lengths = rand(1:80, 128),
                 labels = rand(1:5, 128))
    paths = (start = rand(Float32, 11, 64), observed = rand(Float32, 11, 51, 64))

    println("| Model | Call | C (µs) | Julia (µs) | Ratio |\n|---|---|--:|--:|--:|")
    passed = [
        compare_training("bench/models/tiny_mlp.mlir", columns; batchsize = 4, epochs = 400);
        compare_training("examples/text_lstm.mlir", sentences; batchsize = 64, epochs = 1,
                         indices = (:words, :labels));
        compare_training("examples/ude.mlir", paths; batchsize = 16, epochs = 10);
        compare_policy(calls = 1000)
    ]
    all(passed) || error("Julia takes over $LIMIT times as long as C")
end

main()
