@noinline function throw_unknown(kind, name, known)
    names = isempty(known) ? "none" : join(("'$other'" for other in known), ", ")
    throw(ArgumentError("the model has no $kind '$name'; it has $names"))
end

"""
The arrays that the model reads for `data`, and their tensors. It is generated so that each name
finds its port at compile time, for any number of inputs.
"""
@generated function stage_all(
    ports::NamedTuple{Known}, data::NamedTuple{Names}, entry::Entry,
) where {Known,Names}
    for name in Names
        name in Known || return :(throw_unknown("input", $(QuoteNode(name)), Known))
    end
    arrays = (:(stage(ports.$name, with_axes(ports.$name, data.$name), entry)) for name in Names)
    tensors = (:(CTensor($(QuoteNode(name)), arrays[$i])) for (i, name) in enumerate(Names))
    return quote
        @inline
        arrays = ($(arrays...),)
        arrays, ($(tensors...),)
    end
end

@inline function check(model::Model, status::Status, data::NamedTuple, entry::Entry)
    status == BAD_ARGUMENT && check_inputs(model.inputs, data, entry)
    check(model, status)
end

"Calls `call(handle, tensors, count)`, which runs `entry`, and then gives any `results()`."
@inline function run_entry(call::C, results::R, model::Model, data::NamedTuple, entry) where {C,R}
    arrays, tensors = stage_all(model.inputs, data, entry)
    stored = Ref(tensors)
    handle = acquire(model)
    status = GC.@preserve arrays stored begin
        call(handle, Ptr{CTensor}(pointer_from_objref(stored)), length(tensors))
    end
    model.latest_entry = entry
    # Nothing could have thrown, and a `try` would show in a tiny model's step.
    status == OK && results === nothing && return release(model)
    return then_release(model) do
        check(model, status, data, entry)
        results()
    end
end

batch_rows(::Nothing) = 0
batch_rows(batchsize::Integer) = batchsize > 0 ? Int(batchsize) :
    throw(ArgumentError("batchsize is $batchsize, but must be at least 1"))

"""
    step!(model, data::NamedTuple) -> loss

Trains on one batch, and gives its loss before the update. A step that fails changes nothing.
"""
@inline function step!(model::Model, data::NamedTuple)
    loss = Ref(0.0)
    run_entry(nothing, model, data, TRAIN) do handle, tensors, count
        @inline
        @ccall runtime.snn_model_step(
            handle::Ptr{Cvoid}, tensors::Ptr{CTensor}, count::Csize_t, loss::Ref{Float64},
            model.error::Ref{CError})::Status
    end
    return loss[]
end

"""
    gradients(model, data::NamedTuple) -> (; loss, gradients)

Computes one batch's loss and gradients, and updates nothing. The gradients are laid out as the
[`weights`](@ref), with `nothing` for those that are not trained.
"""
function gradients(model::Model, data::NamedTuple)
    loss = Ref(0.0)
    results() = (; loss = loss[], gradients = read_tree(model, GRADIENT))
    return run_entry(results, model, data, GRADIENTS) do handle, tensors, count
        @ccall runtime.snn_model_gradients(
            handle::Ptr{Cvoid}, tensors::Ptr{CTensor}, count::Csize_t, loss::Ref{Float64},
            model.error::Ref{CError})::Status
    end
end

"""
    evaluate(model, data::NamedTuple; batchsize = nothing) -> loss

Gives the mean of the batches' losses, weighted by their sizes, without dropout. By default all the
samples are one batch.
"""
function evaluate(model::Model, data::NamedTuple; batchsize = nothing)
    loss, rows = Ref(0.0), batch_rows(batchsize)
    run_entry(nothing, model, data, EVALUATE) do handle, tensors, count
        @ccall runtime.snn_model_evaluate(
            handle::Ptr{Cvoid}, tensors::Ptr{CTensor}, count::Csize_t, rows::Int64,
            loss::Ref{Float64}, model.error::Ref{CError})::Status
    end
    return loss[]
end

read_output(model::Model, port::Port) = unstage(port, view_slot(model, OUTPUT, port.name))

"""
    predict(model, data::NamedTuple; batchsize = nothing) -> NamedTuple

Gives the model's outputs as new arrays, without dropout. Inputs that they do not need, such as
labels, may be left out.
"""
function predict(model::Model, data::NamedTuple; batchsize = nothing)
    rows = batch_rows(batchsize)
    results() = map(port -> read_output(model, port), model.predictions)
    return run_entry(results, model, data, PREDICT) do handle, tensors, count
        @ccall runtime.snn_model_predict(
            handle::Ptr{Cvoid}, tensors::Ptr{CTensor}, count::Csize_t, rows::Int64,
            model.error::Ref{CError})::Status
    end
end

"""
    output(model, name::Symbol)

Gives an output of the latest `step!`, `gradients`, `evaluate` or `predict`. The output must name
that entry in the model, as in `entries = [train, evaluate]`.
"""
function output(@nospecialize(model::Model), name::Symbol)
    haskey(model.outputs, name) || throw_unknown("output", name, keys(model.outputs))
    port = model.outputs[name]
    return with_handle(model) do _
        is_used(port, model.latest_entry) ||
            throw(ArgumentError("the latest call did not compute the output '$name'"))
        read_output(model, port)
    end
end
