# Moves inputs and outputs between Julia's conventions and the model's.

"One of the model's arrays. `size` is the reverse of its shape, as Julia sees that memory."
struct Slot
    name::Symbol
    role::Role
    type::DataType
    entries::UInt32
    size::Vector{Int}
end

function Slot(slot::CSlot)
    size = [slot.shape[axis] for axis in slot.rank:-1:1]
    name = Symbol(unsafe_string(slot.name))
    return Slot(name, slot.role, ELEMENT_TYPES[slot.dtype + 1], slot.entries, size)
end

role_name(role::Role) = lowercase(string(role))

"""
An input or output with `N` axes of `T`. Julia has the batch last, and the model's memory has it at
`BatchAxis`. With `FromOne`, Julia's numbers are 1 higher. These are in the type so that a call on
arrays that need no conversion compiles to little more than the `ccall`.
"""
struct Port{T,N,BatchAxis,FromOne}
    name::Symbol
    entries::UInt32
    size::NTuple{N,Int}
end

function Port(slot::Slot, origin)
    rank = length(slot.size)
    batch_axis = something(findfirst(==(ROWS), slot.size), rank)
    size = Tuple(slot.size[collect(Int, batch_last(rank, batch_axis))])
    return Port{slot.type,rank,batch_axis,origin == 1}(slot.name, slot.entries, size)
end

batch_last(rank, axis) = ntuple(i -> i == rank ? axis : i < axis ? i : i + 1, rank)
is_used(slot::Union{Slot,Port}, entry::Entry) = isodd(slot.entries >> Int32(entry))
counts_from_one(::Port{T,N,BatchAxis,FromOne}) where {T,N,BatchAxis,FromOne} = FromOne

function describe_size(port::Port)
    extents = [extent == ROWS ? "batch" : extent == TIME ? "time" : extent for extent in port.size]
    return "($(join(extents, ", "))$(length(extents) == 1 ? "," : ""))"
end

function Base.show(io::IO, port::Port{T}) where {T}
    print(io, T, ' ', describe_size(port), counts_from_one(port) ? ", counted from 1" : "")
end

@noinline function throw_size(port::Port, x)
    throw(DimensionMismatch(
        "input '$(port.name)' has size $(size(x)), but the model takes $(describe_size(port))"))
end

"The arrays that lie in memory without gaps."
const Contiguous{T,N} = Union{
    Array{T,N},
    Base.FastContiguousSubArray{T,N,<:Array},
    Base.ReshapedArray{T,N,<:Base.FastContiguousSubArray{T,<:Any,<:Array}},
}

"Gives `x` the port's number of axes. A vector stands for one feature, and a number for no axes."
with_axes(::Port{T,N}, x::AbstractArray{<:Any,N}) where {T,N} = x
with_axes(port::Port{T,2}, x::AbstractVector) where {T} =
    port.size[1] == 1 ? reshape(x, 1, length(x)) : throw_size(port, x)
with_axes(::Port{T,0}, x::Number) where {T} = fill(x)
with_axes(port::Port, x::Union{AbstractArray,Number}) = throw_size(port, x)
with_axes(port::Port, x) =
    throw(ArgumentError("input '$(port.name)' is a $(typeof(x)), but must be an array"))

"An array that the model can read in `entry`: `x` itself if it already is one."
@inline stage(::Port{T,N,N,false}, x::Contiguous{T,N}, ::Entry) where {T,N} = x

function stage(port::Port{T,N,BatchAxis}, x::AbstractArray, entry::Entry) where {T,N,BatchAxis}
    staged = Array{T,N}(undef, is_used(port, entry) ? size(x) : map(zero, size(x)))
    is_used(port, entry) || return staged
    for (i, element) in enumerate(x)
        fits(port, element) || throw_element(port, x, i, element)
        @inbounds staged[i] = to_model(port, convert(T, element))
    end
    return BatchAxis == N ? staged : permutedims(staged, invperm(batch_last(N, BatchAxis)))
end

fits(::Port, element) = false
fits(::Port{<:AbstractFloat}, ::Real) = true
fits(::Port{Bool}, element::Real) = element == 0 || element == 1
fits(port::Port{Int64}, element::Real) = isinteger(element) &&
    typemin(Int64) <= element <= typemax(Int64) && !(counts_from_one(port) && element == 0)

# A negative index is a mark such as `ignore_index = -100`, or counts from the end.
to_model(port::Port, element) = counts_from_one(port) && element > 0 ? element - 1 : element

@noinline function throw_element(port::Port{T}, x, i, element) where {T}
    position = Tuple(CartesianIndices(size(x))[i])
    found = "input '$(port.name)' has $(repr(element)) at [$(join(position, ", "))]"
    isequal(element, 0) || isequal(element, -0.0) ||
        throw(ArgumentError("$found, which is no $T"))
    sample = !isempty(position) && last(port.size) == ROWS ? last(position) : nothing
    throw(DataError("$found, but indices count from 1; if yours count from 0, create the model " *
                    "with count_from = ($(port.name) = 0,)", sample, 0))
end

"Copies an output out of the model."
function unstage(::Port{T,N,BatchAxis,FromOne}, tensor::CTensor) where {T,N,BatchAxis,FromOne}
    x = copy_of(Array{T,N}, tensor)
    FromOne && map!(index -> index < 0 ? index : index + 1, x, x)
    N == 0 && return x[]
    return BatchAxis == N ? x : permutedims(x, batch_last(N, BatchAxis))
end

"""
Throws if an input is missing or has the wrong size. The C API checks the same for each call, but
its messages list the axes in C's order.
"""
function check_inputs(@nospecialize(ports::NamedTuple), @nospecialize(data::NamedTuple), entry)
    decided = Dict{Int,Pair{Symbol,Int}}()
    for port in ports
        is_used(port, entry) || continue
        haskey(data, port.name) ||
            throw(ArgumentError("input '$(port.name)' is missing; the model takes $port"))
        x = with_axes(port, data[port.name])
        for (wanted, given) in zip(port.size, size(x))
            given > 0 && (wanted < 0 || wanted == given) || throw_size(port, data[port.name])
            wanted < 0 || continue
            other, extent = get!(decided, wanted, port.name => given)
            unit = wanted == ROWS ? "samples" : "time steps"
            extent == given || throw(DimensionMismatch(
                "input '$(port.name)' has $given $unit, but input '$other' has $extent"))
        end
    end
end
