model_options(seed, threads) = CModelOptions(seed, threads, 0, C_NULL)

"""
    SmallNN.compile(text; seed = 0, threads = 0, count_from = (;), target = :cpu)

Compiles a model's MLIR text. `seed`, `threads` and `count_from` are those of [`load`](@ref).
`target` is `:cpu`, `:cuda` or `:auto`. `cpu`, `gpu_architecture`, `tf32` and `ensemble` are as in
the C API, and `file_name` stands in messages.
"""
function compile(
    text::AbstractString;
    seed::Integer = 0, threads::Integer = 0, count_from = (;), target::Symbol = :cpu,
    cpu::Union{AbstractString,Nothing} = nothing, gpu_architecture::Integer = 0, tf32::Bool = false,
    ensemble::Bool = false, file_name::AbstractString = "model.mlir",
)
    target in TARGETS || throw(ArgumentError("the target is :$target, but must be one of $TARGETS"))
    open_jit()
    text, file_name, cpu_name = String(text), String(file_name), String(something(cpu, ""))
    handle, messages, error = Ref{Ptr{Cvoid}}(), Ref{Cstring}(), Ref{CError}()
    return disable_sigint() do
        status = GC.@preserve file_name cpu_name begin
            options = CCompileOptions(
                pointer(file_name), cpu === nothing ? C_NULL : pointer(cpu_name),
                findfirst(==(target), TARGETS) - 1, gpu_architecture, tf32, ensemble,
                model_options(seed, threads))
            @ccall jit.snn_model_compile(
                text::Ptr{UInt8}, sizeof(text)::Csize_t, options::Ref{CCompileOptions},
                handle::Ref{Ptr{Cvoid}}, messages::Ref{Cstring}, error::Ref{CError})::Status
        end
        if messages[] != C_NULL
            message = unsafe_string(messages[])
            Libc.free(messages[])
            throw(CompileError(rstrip(message)))
        end
        status == OK || throw(exception_for(status, error[]))
        Model(handle[], count_from)
    end
end

"""
    SmallNN.compile_file(path; options...)

Compiles the model in a file, with the options of [`compile`](@ref).
"""
compile_file(path::AbstractString; options...) =
    compile(read(path, String); file_name = path, options...)

"""
    SmallNN.load(path; seed = 0, threads = 0, count_from = (;))

Loads a `step.so`, without the compiler. It is machine code: load only those that you trust.

`seed` decides the first weights, dropout and shuffles. `threads` bounds the threads of a call, and
0 stands for all cores. Labels, tokens and other indices count from 1; `count_from = (y = 0,)`
passes the integers of the input or output `y` unchanged.
"""
function load(path::AbstractString; seed::Integer = 0, threads::Integer = 0, count_from = (;))
    open_runtime()
    handle, error = Ref{Ptr{Cvoid}}(), Ref{CError}()
    return disable_sigint() do
        status = @ccall runtime.snn_model_load(
            path::Cstring, model_options(seed, threads)::Ref{CModelOptions},
            handle::Ref{Ptr{Cvoid}}, error::Ref{CError})::Status
        status == OK || throw(exception_for(status, error[]))
        Model(handle[], count_from)
    end
end
