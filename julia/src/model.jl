"""
Compiled code with its own weights, optimizer state and hyperparameters.

One task at a time may use a model, and separate models share nothing. The garbage collector frees
it, but does not know its size; `close(model)` frees it at once.
"""
mutable struct Model{Inputs<:NamedTuple,Predictions<:NamedTuple}
    handle::Ptr{Cvoid}
    @atomic busy::Bool
    fitting::Bool
    latest_entry::Entry
    const error::Base.RefValue{CError}
    const inputs::Inputs
    const predictions::Predictions
    const outputs::NamedTuple
    const name::String
    const slots::Vector{Slot}
    const statements::Vector{Statement}

    function Model(handle, inputs::I, predictions::P, outputs, name, slots, statements) where {I,P}
        model = new{I,P}(handle, false, false, INITIALIZE, Ref{CError}(),
                         inputs, predictions, outputs, name, slots, statements)
        # Ctrl-C in a script runs the finalizers in the middle of a call.
        return finalizer(model -> model.busy || close(model), model)
    end
end

"Takes over a handle of the C API's."
function Model(handle::Ptr{Cvoid}, count_from)
    try
        described = @ccall runtime.snn_model_describe(handle::Ptr{Cvoid})::Ptr{CArtifact}
        artifact = unsafe_load(described)
        slots = [Slot(unsafe_load(artifact.slots, i)) for i in 1:artifact.slot_count]
        statements = read_statements(unsafe_string(artifact.source))
        ends = filter(slot -> slot.role in (INPUT, OUTPUT), slots)
        origins = choose_origins(ends, statements, count_from)
        ports(keep) = NamedTuple(Pair{Symbol,Any}[
            slot.name => Port(slot, origin) for (slot, origin) in zip(ends, origins) if keep(slot)])
        return Model(
            handle,
            ports(slot -> slot.role == INPUT),
            ports(slot -> slot.role == OUTPUT && is_used(slot, PREDICT)),
            ports(slot -> slot.role == OUTPUT),
            unsafe_string(artifact.name), slots, statements,
        )
    catch
        destroy(handle)
        rethrow()
    end
end

destroy(handle) = @ccall runtime.snn_model_destroy(handle::Ptr{Cvoid})::Cvoid

Base.isopen(model::Model) = model.handle != C_NULL

function Base.close(@nospecialize(model::Model))
    isopen(model) && with_handle(model) do handle
        model.handle = C_NULL
        destroy(handle)
    end
    return
end

# A copy of the fields would outlive the memory that they point to.
Base.deepcopy_internal(::Model, ::IdDict) =
    throw(ArgumentError("a model cannot be copied; keep its `weights`, or a checkpoint"))

Base.show(io::IO, model::Model) = print(io, "SmallNN.Model(", model.name, ")")

function Base.show(io::IO, ::MIME"text/plain", @nospecialize(model::Model))
    show(io, model)
    for (role, ports) in (INPUT => model.inputs, OUTPUT => model.outputs), port in ports
        print(io, "\n  ", role_name(role), ' ', port.name, ": ", port)
    end
end

"Makes the caller the model's only user until `release`, which also keeps the model alive so long."
@inline function acquire(model::Model)
    (@atomicswap :acquire model.busy = true) &&
        throw(ConcurrencyViolationError("another thread is using this model"))
    isopen(model) && return model.handle
    release(model)
    throw(ArgumentError("the model is closed"))
end

@inline release(model::Model) = GC.@preserve model @atomic :release model.busy = false

@inline function then_release(f::F, model::Model) where {F}
    try
        return f()
    finally
        release(model)
    end
end

"Calls `f(handle)` as the model's only user."
function with_handle(f::F, model::Model) where {F}
    handle = acquire(model)
    return then_release(() -> f(handle), model)
end

"Throws unless the model's latest call succeeded."
@inline check(model::Model, status::Status) = status == OK ? nothing : throw_error(model, status)

@noinline throw_error(@nospecialize(model::Model), status::Status) =
    throw(exception_for(model, status, model.error[]))

function exception_for(@nospecialize(model::Model), status::Status, error::CError)
    shifted = any(counts_from_one, model.inputs)
    note = shifted ? " (indices here count from 0; yours are 1 higher)" : ""
    return exception_for(status, error, note)
end

"A view of a slot. Use it up within the same `with_handle`."
@inline function view_slot(model::Model, role::Role, name::Symbol)
    tensor = Ref{CTensor}()
    check(model, @ccall runtime.snn_model_get(
        model.handle::Ptr{Cvoid}, role::Role, name::Ptr{UInt8}, tensor::Ref{CTensor},
        model.error::Ref{CError})::Status)
    return tensor[]
end
