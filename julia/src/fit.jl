"Bounds the room for losses, so that `epochs = typemax(Int)` can stand for \"until Ctrl-C\"."
const MAX_LOSSES_PER_CALL = 1 << 20

const Interruption = Base.RefValue{Any}

"The C API calls this between steps. It lets Ctrl-C in for a moment, and stops the fit if it came."
function on_progress(_, interruption::Interruption)::Bool
    try
        reenable_sigint(GC.safepoint)
        return true
    catch exception
        interruption[] = exception
        return false
    end
end

"""
Calls `f(context)`, where `context` is for `on_progress`. An exception must not unwind C's frames,
so Ctrl-C is held back meanwhile, and thrown afterwards.
"""
function interruptibly(f)
    interruption = Interruption(nothing)
    result = GC.@preserve interruption disable_sigint(() -> f(pointer_from_objref(interruption)))
    interruption[] === nothing || throw(interruption[])
    return result
end

"Trains for `epochs`, and appends the losses of those that finish, also if it then throws."
function run_epochs!(history, model::Model, data, tensors, epochs, rows, shuffle)
    losses = Vector{Float64}(undef, epochs)
    interruptibly() do interruption
        with_handle(model) do handle
            model.latest_entry = TRAIN
            before = read_progress(handle).epochs
            callback = @cfunction(on_progress, Bool, (Ptr{CProgress}, Ref{Interruption}))
            options = CFitOptions(epochs, rows, shuffle, pointer(losses), callback, interruption)
            status = GC.@preserve losses @ccall runtime.snn_model_fit(
                handle::Ptr{Cvoid}, tensors::Ptr{CTensor}, length(tensors)::Csize_t,
                options::Ref{CFitOptions}, model.error::Ref{CError})::Status
            append!(history, resize!(losses, read_progress(handle).epochs - before))
            check(model, status, data, TRAIN)
        end
    end
end

"""
    fit!([callback,] model, data; epochs, batchsize, shuffle = true, history = Float64[])

Trains over a data set in native code, appends each epoch's mean loss to `history`, and returns it.
An epoch's last batch may be short.

`callback(epoch, loss)` runs after each epoch, with the number of epochs that the model has finished
in all. It may use the model, and ends the fit by returning `:stop`.

Ctrl-C throws an `InterruptException` between two steps. After that or any other exception, the
model keeps its completed steps, and the next `fit!` goes on from the same sample.
"""
function fit!(
    callback, model::Model, data::NamedTuple;
    epochs::Integer, batchsize::Integer, shuffle::Bool = true, history = Float64[],
)
    epochs >= 0 || throw(ArgumentError("cannot train for $epochs epochs"))
    rows = batch_rows(batchsize)
    arrays, all_tensors = stage_all(model.inputs, data, TRAIN)
    used = Bool[is_used(model.inputs[name], TRAIN) for name in keys(data)]
    tensors = CTensor[all_tensors...][used]
    GC.@preserve arrays begin
        begin_fit!(model, data, tensors)
        try
            while epochs > 0
                count = callback === nothing ? min(epochs, MAX_LOSSES_PER_CALL) : 1
                run_epochs!(history, model, data, tensors, count, rows, shuffle)
                epochs -= count
                callback === nothing && continue
                callback(progress(model).epochs, last(history)) === :stop && break
            end
        finally
            model.fitting = false
        end
    end
    return history
end

fit!(model::Model, data::NamedTuple; options...) = fit!(nothing, model, data; options...)

"Uploads the data once for all epochs on CUDA. A second fit would replace those copies."
function begin_fit!(model::Model, data, tensors)
    with_handle(model) do handle
        model.fitting && throw(ArgumentError("the model is already inside a fit!"))
        status = @ccall runtime.snn_model_upload(
            handle::Ptr{Cvoid}, tensors::Ptr{CTensor}, length(tensors)::Csize_t,
            model.error::Ref{CError})::Status
        check(model, status, data, TRAIN)
        model.fitting = true
    end
end
