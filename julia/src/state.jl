# Progress, hyperparameters and checkpoints.

read_progress(handle) = @ccall runtime.snn_model_progress(handle::Ptr{Cvoid})::CProgress

"""
    progress(model) -> (; seed, steps, epochs, samples)

How far training has come. `samples` counts those of the unfinished epoch.
"""
function progress(model::Model)
    (; seed, steps, epochs, rows_done) = with_handle(read_progress, model)
    return (; seed, steps, epochs, samples = rows_done)
end

"""
    initialize!(model; seed = 0)

Puts the model in the state that compiling or loading it with this seed gives.
"""
function initialize!(@nospecialize(model::Model); seed::Integer = 0)
    with_handle(model) do handle
        check(model, @ccall runtime.snn_model_initialize(
            handle::Ptr{Cvoid}, seed::UInt64, model.error::Ref{CError})::Status)
        model.latest_entry = INITIALIZE
    end
    return model
end

function read_hyperparameter(@nospecialize(model::Model), name::Symbol)
    value = Ref(0.0)
    check(model, @ccall runtime.snn_model_get_hyperparameter(
        model.handle::Ptr{Cvoid}, name::Ptr{UInt8}, value::Ref{Float64},
        model.error::Ref{CError})::Status)
    return value[]
end

function write_hyperparameter(@nospecialize(model::Model), name::Symbol, value::Real)
    check(model, @ccall runtime.snn_model_set_hyperparameter(
        model.handle::Ptr{Cvoid}, name::Ptr{UInt8}, value::Float64,
        model.error::Ref{CError})::Status)
end

"""
    hyperparameters(model) -> NamedTuple

Gives `lr` and its like.
"""
function hyperparameters(@nospecialize(model::Model))
    names = [slot.name for slot in model.slots if slot.role == HYPERPARAMETER]
    return with_handle(model) do _
        NamedTuple(name => read_hyperparameter(model, name) for name in names)
    end
end

"""
    sethyperparameters!(model; lr = 1e-4, ...)

The next step uses the new values. If one is refused, none changes.
"""
function sethyperparameters!(@nospecialize(model::Model); values...)
    with_handle(model) do _
        before = [name => read_hyperparameter(model, name) for name in keys(values)]
        try
            foreach(((name, value),) -> write_hyperparameter(model, name, value), values)
        catch
            foreach(((name, value),) -> write_hyperparameter(model, name, value), before)
            rethrow()
        end
    end
    return model
end

contents(weights_only::Bool) = weights_only ? WEIGHTS : CHECKPOINT

"""
    SmallNN.save(model, path; weights_only = false)

Writes a safetensors checkpoint, in PyTorch's layouts. On failure, an older file is still whole.
"""
function save(@nospecialize(model::Model), path::AbstractString; weights_only::Bool = false)
    with_handle(model) do handle
        check(model, @ccall runtime.snn_model_save(
            handle::Ptr{Cvoid}, path::Cstring, contents(weights_only)::Contents,
            model.error::Ref{CError})::Status)
    end
    return
end

"""
    restore!(model, path; weights_only = false)

Reads a checkpoint, or only the weights of any safetensors file. On failure, nothing changes.
"""
function restore!(@nospecialize(model::Model), path::AbstractString; weights_only::Bool = false)
    with_handle(model) do handle
        check(model, @ccall runtime.snn_model_restore(
            handle::Ptr{Cvoid}, path::Cstring, contents(weights_only)::Contents,
            model.error::Ref{CError})::Status)
    end
    return model
end
