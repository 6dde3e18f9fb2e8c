# Weights and gradients, in and out, as Flux's layers hold them.

describe(path::Path) = lstrip(join(key isa Int ? "[$key]" : ".$key" for key in path), '.')

"Builds named tuples and tuples from paths, in the order of their first appearance."
function nest(leaves::Vector{Pair{Path,Any}}, depth = 1)
    isempty(leaves) && return (;)
    length(leaves[1].first) < depth && return leaves[1].second
    branches = unique(path[depth] for (path, _) in leaves)
    child(key) = nest(filter(leaf -> leaf.first[depth] == key, leaves), depth + 1)
    branches[1] isa Int && return Tuple(Any[child(key) for key in sort(branches)])
    return NamedTuple(Pair{Symbol,Any}[key => child(key) for key in branches])
end

function read_place(@nospecialize(model::Model), role::Role, (; slot, layout)::Place)
    any(other -> other.role == role && other.name == slot.name, model.slots) || return nothing
    tensor = view_slot(model, role, slot.name)
    return apply(layout, copy_of(Array{slot.type,length(slot.size)}, tensor))
end

"""
Whether Flux's one bias can stand for a cell's two. A GRU multiplies the last third of its second
bias by the reset gate, which Flux's cannot.
"""
function biases_merge(@nospecialize(model::Model), places, place::Place)
    second = second_bias(places, place)
    second === nothing && return false
    return !is_gru(place) || iszero(read_place(model, PARAMETER, second)[(2 * end ÷ 3 + 1):end])
end

"The parameters or their gradients. Call it within `with_handle`."
function read_tree(@nospecialize(model::Model), role::Role)
    places = find_places(model.slots, model.statements)
    leaves = Pair{Path,Any}[]
    for place in places
        value = read_place(model, role, place)
        if !is_cell_bias(place) || !biases_merge(model, places, place)
            push!(leaves, place.path => value)
        elseif last(place.path) == :bias_ih
            # The sum has the same gradient as its first term.
            role == PARAMETER && (value += read_place(model, role, second_bias(places, place)))
            push!(leaves, merged_bias(place) => value)
        end
    end
    return nest(leaves)
end

"""
    weights(model) -> NamedTuple

Gives copies of the weights by layer, with the fields and layouts of Flux's layers:
`weights(model).hidden.weight` is `(out, in)`. A parameter outside any layer stands under its own
name.
"""
weights(@nospecialize(model::Model)) = with_handle(_ -> read_tree(model, PARAMETER), model)

"Follows a path, and gives `nothing` where it ends early."
function find(@nospecialize(value), path)
    for key in path
        if key isa Int
            applicable(length, value) && key <= length(value) || return nothing
            value = value[key]
        else
            hasproperty(value, key) || return nothing
            value = getproperty(value, key)
        end
    end
    return value
end

"The caller's array for a parameter, or `false` for zeros, and the path at which it was sought."
function find_given(@nospecialize(layer), place::Place)
    given = find(layer, place.path[2:end])
    given === nothing && is_cell_bias(place) || return given, place.path
    path = merged_bias(place)
    given = find(layer, path[2:end])
    return given !== nothing && last(place.path) == :bias_hh ? false : given, path
end

"The array to write into a parameter, after every check that writing it would make."
function to_parameter(@nospecialize(layer), place::Place)
    (; slot, layout) = place
    given, path = find_given(layer, place)
    given === nothing && throw(ArgumentError("the weights lack '$(describe(path))'"))
    given === false && return zeros(slot.type, slot.size...)
    given isa AbstractArray{<:Real} || given isa Real ||
        throw(ArgumentError("'$(describe(path))' is a $(typeof(given)), but must be an array"))
    wanted = Tuple(layout == TRANSPOSED ? reverse(slot.size) : slot.size)
    size(given) == wanted || throw(DimensionMismatch(
        "'$(describe(path))' has size $(size(given)), but the model takes $wanted"))
    array = apply(layout, copyto!(Array{slot.type}(undef, wanted), given))
    all(isfinite, array) || throw(ArgumentError("'$(describe(path))' must be finite"))
    return array
end

"Throws if the caller's layer has a bias or a level for which the model has no place."
function check_nothing_is_lost(@nospecialize(layer), places)
    paths = Set(place.path for place in places)
    for place in places
        path = bias_path(place)
        path === nothing && continue
        bias = find(layer, path[2:end])
        path in paths || sibling(path, :bias_ih) in paths || bias === nothing || iszero(bias) ||
            throw(ArgumentError("'$(describe(path))' is not zero, but the model has no such bias"))
    end
    levels = Set(path[2] for path in paths if length(path) > 1 && path[2] isa Int)
    isempty(levels) || length(layer) == length(levels) || throw(DimensionMismatch(
        "'$(places[1].path[1])' has $(length(layer)) layers, but the model has $(length(levels))"))
    return
end

"""
    setweights!(model, layers)

Copies weights in from a named tuple or dictionary of layers, such as `(hidden = Dense(4 => 8),)`.
A layer is anything with the fields that [`weights`](@ref) gives. Layers that are left out stay as
they are, as does the optimizer's state. If anything is refused, nothing changes.
"""
function setweights!(@nospecialize(model::Model), @nospecialize(layers))
    places = find_places(model.slots, model.statements)
    arrays = Pair{Symbol,Array}[]
    for (name, layer) in pairs(layers)
        own = filter(place -> place.path[1] == Symbol(name), places)
        isempty(own) && throw_unknown("layer", name, unique(place.path[1] for place in places))
        append!(arrays, place.slot.name => to_parameter(layer, place) for place in own)
        check_nothing_is_lost(layer, own)
    end
    disable_sigint() do
        with_handle(model) do handle
            for (name, array) in arrays
                GC.@preserve array check(model, @ccall runtime.snn_model_set(
                    handle::Ptr{Cvoid}, PARAMETER::Role, CTensor(name, array)::Ref{CTensor},
                    model.error::Ref{CError})::Status)
            end
        end
    end
    return model
end
