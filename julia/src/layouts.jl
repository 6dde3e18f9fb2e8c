# Where each of a model's parameters stands in Flux's layers, and how it is laid out there.

"How an array differs from the model's memory as Julia sees it. Each is its own inverse."
@enum Layout UNCHANGED TRANSPOSED FLIPPED

function apply(layout::Layout, x::AbstractArray)
    layout == TRANSPOSED && return permutedims(x)
    # Flux convolves, where the model correlates.
    layout == FLIPPED && return reverse(x; dims = Tuple(1:(ndims(x) - 2)))
    return x
end

const CELLS = ("lstm", "gru", "rnn", "lstm_cell", "gru_cell", "rnn_cell")
const AFFINE = Dict("weight" => [:weight], "bias" => [:bias])
const SCALED = Dict("weight" => [:diag, :scale], "bias" => [:diag, :bias])
const CHANNELWISE =
    Dict("weight" => [:γ], "bias" => [:β], "running_mean" => [:μ], "running_var" => [:σ²])

"For each op, the fields of Flux's layer by PyTorch's names."
const FIELDS = Dict(
    "linear" => AFFINE, "dense" => AFFINE, "conv" => AFFINE, "conv_transpose" => AFFINE,
    "embedding" => AFFINE, "layer_norm" => SCALED, "rms_norm" => SCALED,
    "batch_norm" => CHANNELWISE, "group_norm" => CHANNELWISE,
)
const CELL_FIELDS = Dict(
    "weight_ih" => :Wi, "weight_hh" => :Wh, "weight_hr" => :Wr,
    "bias_ih" => :bias_ih, "bias_hh" => :bias_hh,
)
const CELL_PARAMETER = r"^(weight_ih|weight_hh|weight_hr|bias_ih|bias_hh)(?:_l(\d+))?(_reverse)?$"

const Path = Vector{Union{Symbol,Int}}

"A parameter, its layer's op, and the fields and indices that lead to it from the named tuple."
struct Place
    slot::Slot
    op::String
    path::Path
    layout::Layout
end

"The op that owns each layer's name, and the op that takes each declared parameter as its own."
function find_ops(statements)
    owners, takers = Dict{String,String}(), Dict{String,String}()
    declared = Dict{Int,String}()
    for (; op, name, results, uses) in statements
        op in ("parameter", "buffer") && (declared[results[1]] = name)
        haskey(FIELDS, op) || op in CELLS || continue
        name === nothing || (owners[name] = op)
        for (; value, place) in uses
            haskey(declared, value) && !(place in (1, "h", "c")) || continue
            # A table that is tied to a dense layer is an embedding's.
            get(takers, declared[value], "") == "embedding" || (takers[declared[value]] = op)
        end
    end
    return owners, takers
end

"The way from a layer to one of its parameters, or `nothing` if that has no such name in PyTorch."
function field_path(op, field, has_sibling)
    op in CELLS || return get(get(FIELDS, op, Dict()), field, nothing)
    parts = match(CELL_PARAMETER, field)
    parts === nothing && return nothing
    name, level, reversed = parts
    path = Path()
    if level !== nothing
        has_sibling("weight_ih_l1") && push!(path, parse(Int, level) + 1)
        direction = reversed === nothing ? :forward : :backward
        has_sibling("weight_ih_l0_reverse") && push!(path, direction)
        push!(path, :cell)
    end
    return push!(path, CELL_FIELDS[name])
end

function layout_for(op, rank)
    rank == 2 && (op in ("linear", "dense") || op in CELLS) && return TRANSPOSED
    return rank > 2 && op in ("conv", "conv_transpose") ? FLIPPED : UNCHANGED
end

function find_places(slots, statements)
    owners, takers = find_ops(statements)
    parameters = filter(slot -> slot.role == PARAMETER, slots)
    names = Set(String(slot.name) for slot in parameters)
    declared = Set(s.name for s in statements if s.op in ("parameter", "buffer"))
    places = Place[]
    for slot in parameters
        name = String(slot.name)
        layer, field = occursin('.', name) ? rsplit(name, '.'; limit = 2) : ("", name)
        op = name in declared ? get(takers, name, "") : get(owners, layer, "")
        # Flux does not count a batch norm's batches.
        field == "num_batches_tracked" && "$layer.running_mean" in names && continue
        fields = isempty(layer) || layer in names ? nothing :
            field_path(op, field, sibling -> "$layer.$sibling" in names)
        path = fields === nothing ? Path([slot.name]) : Path([Symbol(layer); fields])
        push!(places, Place(slot, op, path, layout_for(op, length(slot.size))))
    end
    return places
end

sibling(path::Path, field::Symbol) = Path([path[1:(end - 1)]; field])
is_gru(place::Place) = startswith(place.op, "gru")
is_cell_bias(place::Place) = length(place.path) > 1 && last(place.path) in (:bias_ih, :bias_hh)

"Where Flux's cell has its one bias."
merged_bias(place::Place) = sibling(place.path, is_gru(place) ? :b : :bias)

function second_bias(places, place::Place)
    index = findfirst(other -> other.path == sibling(place.path, :bias_hh), places)
    return index === nothing ? nothing : places[index]
end

"Where Flux's layer has the bias that goes with this weight, or `nothing`."
function bias_path(place::Place)
    length(place.path) == 1 && return nothing
    field = last(place.path)
    field == :Wi && return merged_bias(place)
    field == :γ && return sibling(place.path, :β)
    return field in (:weight, :scale) ? sibling(place.path, :bias) : nothing
end
