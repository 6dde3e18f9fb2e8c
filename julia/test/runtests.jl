# Needs SMALLNN_LIBRARY_DIR. Arguments choose among the files below.
using Random, SmallNN, Test
using SmallNN: CompileError, DataError, LibraryError, compile

include("flux.jl")

const ROOT = dirname(dirname(@__DIR__))

model_of(body; options...) = compile("snn.model @test {\n$body\n}"; threads = 1, options...)

const CLASSIFIER = """
    %x = input "x" : f32[rows, 4]
    %y = input "y" : i64[rows]
    %h = linear "hidden" %x, features = 4
    %a = tanh %h
    %logits = linear "out" %a, features = 3
    output "logits" %logits
    %class = argmax %logits, axis = 1
    output "class" %class, entries = [predict, evaluate]
    %loss = cross_entropy %logits, %y, ignore_index = -100
    sgd %loss, lr = 0.1, momentum = 0.5
"""

classify(w, x) = dense(w.out, tanh.(dense(w.hidden, x)))

function labelled(count)
    x = randn(Float32, 4, count)
    return (; x, y = [argmax(column[1:3]) for column in eachcol(x)])
end

"The exception that `f` throws."
function thrown(f)
    try
        f()
    catch exception
        return exception
    end
    error("nothing was thrown")
end

"Whether Ctrl-C, half a second from now, ends `f` with an exception."
function is_interrupted(f)
    Base.exit_on_sigint(false)
    run(`sh -c "sleep 0.5; kill -INT $(getpid())"`; wait = false)
    exception = thrown(f)
    Base.exit_on_sigint(true)
    return exception isa InterruptException
end

const PARTS = ["training", "ensemble", "inputs", "weights", "lifetime"]

@testset "$name" for name in (isempty(ARGS) ? PARTS : ARGS)
    Random.seed!(0)
    include("$name.jl")
end
