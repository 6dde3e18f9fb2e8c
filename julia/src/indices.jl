# Decides which integer inputs and outputs are indices. Julia counts them from 1, a model from 0.

const INDEX_OPERANDS = Dict(
    "embedding" => 1, "one_hot" => 1, "cross_entropy" => 2, "nll" => 2,
    "gather" => 2, "index_select" => 2, "scatter" => 2, "scatter_add" => 2,
)
const GIVE_INDICES = ("argmax", "argmin", "categorical")
const ONLY_MOVE_ELEMENTS =
    ("in", "reshape", "transpose", "select", "slice", "concat", "flip", "roll", "expand", "tile")

"Maps `(role, name)` to 1 for indices and to 0 for lengths, where the model's text shows which."
function infer_origins(statements)
    inputs_in = Dict{Int,Vector{String}}()
    index_values = Set{Int}()
    indices, lengths = Set{String}(), Set{String}()
    origins = Dict{Tuple{Role,String},Int}()
    for (; op, name, results, uses) in statements
        inputs = [get(inputs_in, use.value, String[]) for use in uses]
        takes_only_indices = !isempty(uses) && all(use.value in index_values for use in uses)
        for (use, names) in zip(uses, inputs)
            use.place == get(INDEX_OPERANDS, op, nothing) && union!(indices, names)
            use.place == "lengths" && union!(lengths, names)
        end
        if op == "input"
            inputs_in[results[1]] = [name]
        elseif op == "output" && takes_only_indices
            origins[OUTPUT, name] = 1
        elseif op in GIVE_INDICES
            union!(index_values, results)
        elseif op in ONLY_MOVE_ELEMENTS && !isempty(results)
            inputs_in[results[1]] = union(String[], inputs...)
            takes_only_indices && union!(index_values, results)
        end
    end
    for name in symdiff(indices, lengths)
        origins[INPUT, name] = name in indices
    end
    return origins
end

"Maps each of these slots to what the model's 0 is in Julia. It never guesses."
function choose_origins(slots, statements, count_from)
    integers = filter(slot -> slot.type == Int64, slots)
    declared = Dict{Symbol,Int}()
    for (name, origin) in pairs(count_from)
        any(slot -> slot.name == Symbol(name), integers) ||
            throw(ArgumentError("count_from names '$name', which is no i64 input or output"))
        origin in (0, 1) ||
            throw(ArgumentError("'$name' can count from 0 or 1, but not from $(repr(origin))"))
        declared[Symbol(name)] = origin
    end
    inferred = infer_origins(statements)
    return map(slots) do (; name, role, type, entries)
        (type != Int64 || entries == 0) && return 0
        origin = get(declared, name, get(inferred, (role, String(name)), nothing))
        origin === nothing && throw(ArgumentError(
            "the model does not show whether its $(role_name(role)) '$name' holds indices; pass " *
            "count_from = ($name = 1,) if it does and you count them from 1, or " *
            "count_from = ($name = 0,) to leave its numbers as they are"))
        return origin
    end
end
