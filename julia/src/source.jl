# Reads the outline of a model's text. The slots give only types and shapes, and those do not tell a
# label from a length, or an embedding's table from a dense layer's weight. The compiler has already
# accepted the text; what this reader does not recognise, its callers treat as unknown.

"A `%value`, and where an op takes it: a position among the operands, or a setting's key."
struct Use
    value::Int
    place::Union{Int,String}
end

"""
One op. Values are numbered, since bodies may reuse their names. Each `%step in %sequence` is a
statement of its own, whose op is `in`.
"""
struct Statement
    op::String
    name::Union{String,Nothing}
    results::Vector{Int}
    uses::Vector{Use}
end

const TOKEN = r"""//[^\n]*|"(?:[^"\\]|\\.)*"|%[\w$.-]+(?:[:#]\d+)?|[\w.]+|\S"""

is_value(token) = startswith(token, '%')
is_string(token) = startswith(token, '"')
is_word(token) = isletter(first(token))

"`%y:2` defines the values `%y#0` and `%y#1`, and only an op's first result matters here."
value_name(token) = String(replace(token, r"(:\d+|#0)$" => ""))

"MLIR writes a byte as a backslash and two hexadecimal digits."
unquote(token) = unescape_string(replace(chop(token; head = 1), r"\\\\|\\(?=[[:xdigit:]]{2})" =>
    escape -> length(escape) == 2 ? escape : "\\x"))

"The index of the op's word, if a statement begins at `start`."
function op_index(tokens, start)
    before = tokens[start - 1]
    before in ("=", ":", ",", "in") && return nothing
    if is_word(tokens[start])
        after = tokens[start + 1]
        return tokens[start] != "in" && (is_value(after) || is_string(after)) ? start : nothing
    end
    i = start
    while is_value(tokens[i]) && tokens[i + 1] == ","
        i += 2
    end
    return is_value(tokens[i]) && tokens[i + 1] == "=" && is_word(tokens[i + 2]) ? i + 2 : nothing
end

function read_statements(source::String)
    tokens = [m.match for m in eachmatch(TOKEN, source) if !startswith(m.match, "//")]
    statements = Statement[]
    numbers = Dict{String,Int}()
    define(token, at) = numbers[value_name(token)] = at
    number(token) = get(numbers, value_name(token), 0)

    current = Statement("", nothing, [], [])
    place::Union{Int,String} = 1
    depth = 0
    i = 2
    while i < length(tokens)
        token, next = tokens[i], tokens[i + 1]
        op = op_index(tokens, i)
        if op !== nothing
            name = is_string(tokens[op + 1]) ? unquote(tokens[op + 1]) : nothing
            results = [define(tokens[at], at) for at in i:2:(op - 2)]
            current = Statement(chopprefix(tokens[op], "snn."), name, results, [])
            push!(statements, current)
            place, depth, i = 1, 0, op
        elseif is_value(token) && next in ("in", "=")
            use = Use(number(tokens[i + 2]), 1)
            push!(statements, Statement(next, nothing, [define(token, i)], [use]))
            i += 2
        elseif is_value(token)
            push!(current.uses, Use(number(token), place))
        elseif next == "=" && is_word(token)
            place = String(token)
        elseif token == "," && depth == 0 && place isa Int
            place += 1
        else
            depth += (token in ("[", "(")) - (token in ("]", ")"))
        end
        i += 1
    end
    return statements
end
