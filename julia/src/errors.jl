"The compiler refused a model. `message` has all of its diagnostics."
struct CompileError <: Exception
    message::String
end

"""
The model refused a `value` in the data, such as a label out of range. `sample` is its position
along the batch axis, from 1, or `nothing`. The step that met it changed nothing.
"""
struct DataError <: Exception
    message::String
    sample::Union{Int,Nothing}
    value::Float64
end

"A file, the memory, the system or the GPU failed. `status` is the C API's."
struct LibraryError <: Exception
    status::Status
    message::String
end

function Base.showerror(io::IO, error::Union{CompileError,DataError,LibraryError})
    print(io, nameof(typeof(error)), ": ", error.message)
end

"Some members of an ensemble failed. `failures` has `index => exception` for each."
struct EnsembleError <: Exception
    failures::Vector{Pair{Int,Exception}}
end

function Base.showerror(io::IO, (; failures)::EnsembleError)
    index, exception = first(failures)
    print(io, "EnsembleError: $(length(failures)) of the members failed. Member $index: ")
    showerror(io, exception)
end

"The exception for a call that failed. `note` goes after a message about the data."
function exception_for(status::Status, error::CError, note = "")
    stored = Ref(error)
    message = GC.@preserve stored unsafe_string(Ptr{UInt8}(pointer_from_objref(stored)))
    status == BAD_ARGUMENT && return ArgumentError(message)
    status == BAD_DATA || return LibraryError(status, message)
    sample = error.row < 0 ? nothing : error.row + 1
    message = replace(message, r" in row \d+$" => " in sample $sample")
    return DataError(message * note, sample, error.value)
end
