"""
    SmallNN.spawn(model; seed = 0, threads = 0)

Gives a new model that shares the code of `model`, as compiling it again with this seed would.
"""
function spawn(model::Model; seed::Integer = 0, threads::Integer = 0)
    spawned = Ref{Ptr{Cvoid}}()
    return disable_sigint() do
        with_handle(model) do handle
            check(model, @ccall runtime.snn_model_spawn(
                handle::Ptr{Cvoid}, model_options(seed, threads)::Ref{CModelOptions},
                spawned::Ref{Ptr{Cvoid}}, model.error::Ref{CError})::Status)
        end
        (; inputs, predictions, outputs, name, slots, statements) = model
        Model(spawned[], inputs, predictions, outputs, name, slots, statements)
    end
end

"Calls `f(handles)` as the only user of all the models."
function with_handles(f, models)
    handles = Ptr{Cvoid}[]
    try
        foreach(model -> push!(handles, acquire(model)), models)
        return f(handles)
    finally
        foreach(release, first(models, length(handles)))
    end
end

"As `run_epochs!`. Gives `index => exception` for each member that failed."
function run_members!(histories, models, tensors, epochs, rows, shuffle, threads)
    losses = [Vector{Float64}(undef, epochs) for _ in models]
    error = Ref{CError}()
    return interruptibly() do interruption
        with_handles(models) do handles
            before = [read_progress(handle).epochs for handle in handles]
            callback = @cfunction(on_progress, Bool, (Float64, Ref{Interruption}))
            options = CEnsembleOptions(epochs, rows, shuffle, threads, callback, interruption)
            members = CMember.(handles, pointer.(tensors), length.(tensors), pointer.(losses))
            status = GC.@preserve tensors losses @ccall runtime.snn_ensemble_fit(
                members::Ptr{CMember}, length(members)::Csize_t, options::Ref{CEnsembleOptions},
                error::Ref{CError})::Status
            for (i, model) in enumerate(models)
                model.latest_entry = TRAIN
                finished = read_progress(handles[i]).epochs - before[i]
                append!(histories[i], resize!(losses[i], finished))
            end
            failed = findall(member -> member.status != OK, members)
            status == OK || !isempty(failed) || throw(exception_for(status, error[]))
            [i => exception_for(models[i], members[i].status, members[i].error) for i in failed]
        end
    end
end

"""
    fit!(models::AbstractVector, data; epochs, batchsize, shuffle = true, threads = 0, histories)

Trains many models in one call, and gives a history for each. `data` is one named tuple for all, or
a vector with one for each. Models that were [`spawn`](@ref)ed from one that was compiled with
`ensemble = true` share vector lanes or GPU launches.

A member that fails keeps its completed steps, and the others go on. The call then throws an
`EnsembleError`. To keep the losses through that or Ctrl-C, pass `histories`.
"""
function fit!(
    models::AbstractVector{<:Model}, data::Union{NamedTuple,AbstractVector{<:NamedTuple}};
    epochs::Integer, batchsize::Integer, shuffle::Bool = true, threads::Integer = 0,
    histories = [Float64[] for _ in models],
)
    epochs >= 0 || throw(ArgumentError("cannot train for $epochs epochs"))
    allunique(models) || throw(ArgumentError("a model is among the members twice"))
    sets = data isa NamedTuple ? fill(data, length(models)) : data
    length(sets) == length(histories) == length(models) || throw(DimensionMismatch(
        "$(length(models)) models have $(length(sets)) data sets and " *
        "$(length(histories)) histories"))
    rows = batch_rows(batchsize)

    # Members with the same data share its converted copies.
    staged = IdDict()
    tensors = map(models, sets) do model, set
        _, all_tensors = get!(staged, (model.inputs, set)) do
            check_inputs(model.inputs, set, TRAIN)
            stage_all(model.inputs, set, TRAIN)
        end
        CTensor[all_tensors...]
    end
    failures = Pair{Int,Exception}[]
    active = collect(eachindex(models))
    GC.@preserve staged while epochs > 0 && !isempty(active)
        count = min(epochs, cld(MAX_LOSSES_PER_CALL, length(active)))
        failed = run_members!(
            histories[active], models[active], tensors[active], count, rows, shuffle, threads)
        append!(failures, active[i] => exception for (i, exception) in failed)
        deleteat!(active, Int[i for (i, _) in failed])
        epochs -= count
    end
    isempty(failures) || throw(EnsembleError(sort!(failures; by = first)))
    return histories
end
