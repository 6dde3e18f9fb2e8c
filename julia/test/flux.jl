# Forward passes in Flux's conventions, from the definitions of its layers. They are the oracle.

sigmoid(x) = 1 / (1 + exp(-x))
dense(layer, x) = layer.weight * x .+ layer.bias
embed(layer, tokens) = layer.weight[:, tokens]

function cross_entropy(logits, labels)
    losses =
        [log(sum(exp, column)) - column[label] for (column, label) in zip(eachcol(logits), labels)]
    return sum(losses) / length(losses)
end

"A true convolution of `(width, height, in, batch)` with `(width, height, in, out)`."
function conv((; weight, bias), x)
    w, h, channels, features = size(weight)
    y = zeros(size(x, 1) - w + 1, size(x, 2) - h + 1, features, size(x, 4))
    for at in CartesianIndices(y), a in 1:w, b in 1:h, c in 1:channels
        i, j, feature, sample = Tuple(at)
        y[at] += weight[a, b, c, feature] * x[i + w - a, j + h - b, c, sample]
    end
    return y .+ reshape(bias, 1, 1, :)
end

"The adjoint of `conv`, whose weight is therefore `(width, height, out, in)`."
function conv_transpose((; weight, bias), x)
    w, h, features, _ = size(weight)
    y = zeros(size(x, 1) + w - 1, size(x, 2) + h - 1, features, size(x, 4))
    for at in CartesianIndices(x), a in 1:w, b in 1:h, feature in 1:features
        i, j, c, sample = Tuple(at)
        y[i + w - a, j + h - b, feature, sample] += weight[a, b, feature, c] * x[at]
    end
    return y .+ reshape(bias, 1, 1, :)
end

function standardize(x, dims)
    mean(x) = sum(x; dims) / prod(size(x)[dims])
    centred = x .- mean(x)
    return centred ./ sqrt.(mean(centred .^ 2) .+ 1e-5)
end

channels(v) = reshape(v, 1, 1, :)
layer_norm((; diag), x) = diag.scale .* standardize(x, 1:ndims(diag.scale)) .+ diag.bias
batch_norm((; γ, β, μ, σ²), x) =
    channels(γ) .* (x .- channels(μ)) ./ sqrt.(channels(σ²) .+ 1e-5) .+ channels(β)

function group_norm((; γ, β), x, groups)
    grouped = standardize(reshape(x, :, groups, size(x, 4)), 1:1)
    return channels(γ) .* reshape(grouped, size(x)) .+ channels(β)
end

gates(g, count) = [g[rows, :] for rows in Iterators.partition(axes(g, 1), size(g, 1) ÷ count)]

rnn_cell(cell, x, (h, c)) = tanh.(cell.Wi * x .+ cell.Wh * h .+ cell.bias), c

function lstm_cell(cell, x, (h, c))
    input, forget, candidate, output = gates(cell.Wi * x .+ cell.Wh * h .+ cell.bias, 4)
    c = sigmoid.(forget) .* c .+ sigmoid.(input) .* tanh.(candidate)
    return sigmoid.(output) .* tanh.(c), c
end

function gru_cell(cell, x, (h, c))
    from_x, from_h = gates(cell.Wi * x .+ cell.b, 3), gates(cell.Wh * h, 3)
    reset, update = sigmoid.(from_x[1] + from_h[1]), sigmoid.(from_x[2] + from_h[2])
    return (1 .- update) .* tanh.(from_x[3] + reset .* from_h[3]) + update .* h, c
end

"Runs a cell along `(features, time, batch)`."
function recur(step, (; cell), x)
    h = zeros(size(cell.Wh, 2), size(x, 3))
    state = (h, h)
    return stack(((state = step(cell, x[:, t, :], state))[1] for t in axes(x, 2)); dims = 2)
end
