# The types of smallnn/abi.h, smallnn.h, ensemble.h and jit.h, and the libraries that take them.

@enum Status::Int32 begin
    OK
    BAD_ARGUMENT
    BAD_FILE
    BAD_VERSION
    BAD_MODEL
    BAD_DATA
    NO_MEMORY
    SYSTEM_ERROR
    NO_DEVICE
end
@enum Role::Int32 INPUT OUTPUT PARAMETER GRADIENT STATE HYPERPARAMETER SEED LOSS_SUM
@enum Entry::Int32 INITIALIZE TRAIN GRADIENTS EVALUATE PREDICT
@enum Contents::Int32 CHECKPOINT WEIGHTS

const MAX_RANK = 8
const ROWS = -1
const TIME = -2
const ELEMENT_TYPES = (Float32, Float64, Int64, Bool)  # in the order of snn_dtype
const TARGETS = (:cpu, :cuda, :auto)  # in the order of snn_target

struct CSlot
    name::Cstring
    role::Role
    dtype::Int32
    entries::UInt32
    rank::Int32
    shape::NTuple{MAX_RANK,Int64}
end

struct CArtifact
    abi_version::Int32
    isa::Int32
    slot_count::Int32
    schedule_count::Int32
    slots::Ptr{CSlot}
    schedules::Ptr{Cvoid}
    name::Cstring
    source::Cstring
    cuda::Ptr{Cvoid}
end

struct CError
    message::NTuple{1024,UInt8}
    row::Int64
    value::Float64
end

struct CTensor
    name::Ptr{UInt8}
    data::Ptr{Cvoid}
    dtype::Int32
    rank::Int32
    shape::NTuple{MAX_RANK,Int64}
end

struct CModelOptions
    seed::UInt64
    threads::Int32
    blocks::Int32
    stream::Ptr{Cvoid}
end

struct CCompileOptions
    file_name::Ptr{UInt8}
    cpu::Ptr{UInt8}
    target::Int32
    gpu_architecture::Int32
    tf32::Bool
    ensemble::Bool
    model::CModelOptions
end

struct CProgress
    seed::UInt64
    steps::Int64
    epochs::Int64
    rows_done::Int64
    rows::Int64
    loss_sum::Float64
end

struct CFitOptions
    epochs::Int64
    batch_rows::Int64
    shuffle::Bool
    epoch_losses::Ptr{Float64}
    on_progress::Ptr{Cvoid}
    context::Ptr{Cvoid}
end

struct CMember
    model::Ptr{Cvoid}
    inputs::Ptr{CTensor}
    input_count::Csize_t
    epoch_losses::Ptr{Float64}
    place::Int32
    status::Status
    error::CError
    CMember(model, inputs, count, losses) = new(model, inputs, count, losses, 0, OK)
end

struct CEnsembleOptions
    epochs::Int64
    batch_rows::Int64
    shuffle::Bool
    threads::Int32
    on_progress::Ptr{Cvoid}
    context::Ptr{Cvoid}
end

"""
A C view of a contiguous array, which the caller must keep alive. C's order lists the same memory's
axes in reverse. A symbol's text is never freed.
"""
@inline function CTensor(name::Symbol, x::AbstractArray{T,N}) where {T,N}
    shape = ntuple(axis -> axis <= N ? size(x, N + 1 - axis) : 0, Val(MAX_RANK))
    dtype = findfirst(==(T), ELEMENT_TYPES) - 1
    return CTensor(Base.unsafe_convert(Ptr{UInt8}, name), pointer(x), dtype, N, shape)
end

"Copies a C view into an array of its own."
function copy_of(::Type{Array{T,N}}, tensor::CTensor) where {T,N}
    x = Array{T,N}(undef, ntuple(axis -> tensor.shape[N + 1 - axis], Val(N)))
    GC.@preserve x unsafe_copyto!(pointer(x), Ptr{T}(tensor.data), length(x))
    return x
end

# Each is set before the first call into its library, so that `using SmallNN` needs neither.
runtime::String = ""
jit::String = ""

function open_library(file)
    path = joinpath(get(ENV, "SMALLNN_LIBRARY_DIR", ""), file)
    try
        dlopen(path)
    catch cause
        cause isa ErrorException || rethrow()
        remedy = "Set SMALLNN_LIBRARY_DIR to the folder that holds $file, such as build/lib."
        throw(LibraryError(SYSTEM_ERROR, "$(cause.msg)\n$remedy"))
    end
    return path
end

function open_runtime()
    isempty(runtime) && (global runtime = open_library("libsmallnn.so.0"))
    return
end

function open_jit()
    open_runtime()
    isempty(jit) && (global jit = open_library("libsmallnn-jit.so.0"))
    return
end
