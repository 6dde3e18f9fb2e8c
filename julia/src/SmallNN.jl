"""
Compiles a small network's whole training step, and trains it on arrays with the batch last.

Start with [`SmallNN.compile`](@ref), [`SmallNN.compile_file`](@ref) or [`SmallNN.load`](@ref).
"""
module SmallNN

using Libdl: dlopen

export step!, fit!, predict, evaluate, gradients, output
export weights, setweights!, hyperparameters, sethyperparameters!
export initialize!, progress, restore!

include("capi.jl")
include("errors.jl")
include("source.jl")
include("indices.jl")
include("ports.jl")
include("model.jl")
include("loading.jl")
include("running.jl")
include("fit.jl")
include("ensemble.jl")
include("state.jl")
include("layouts.jl")
include("weights.jl")

end
