// The scan, and the recurrent layers that decompose onto it. Part of SnnOps.td.

defvar Lengths = Omittable<"lengths", Operand, "The i64 number of steps that each row takes">;
defvar CellSettings = [
    Omittable<"features", Count, "The size of the state, if it owns its parameters">,
    Omittable<"weights", Operands, "The parameters, in the order of PyTorch's `parameters()`">,
    Defaulted<"bias", Flag, "true", "Whether there are biases">,
    Omittable<"h", Operand, "The state to start from; by default zeros">];
defvar StackSettings = [
    Defaulted<"layers", Count, "1", "How many are stacked">,
    Defaulted<"bidirectional", Flag, "false", "Whether each also runs backwards">,
    Defaulted<"batch_first", Flag, "false", "Whether `x` and the output have the batch first">,
    Defaulted<"dropout", Chance, "0", "Applies between layers">, Training, Lengths];
defvar Memory = Omittable<"c", Operand, "The memory to start from; by default zeros">;
defvar Nonlinearity = Defaulted<"nonlinearity", Snn_ChoiceKind<["tanh", "relu"]>, "tanh", "`f`">;

class Snn_RecurrentOp<string mnemonic, int count, list<Snn_Setting> settings>
    : Snn_Op<mnemonic, ["x"], CellSettings # settings # [Frozen]> {
  let named = "Optional";
  let maxResults = count;
}

let section = "Sequences" in {

def Snn_ScanOp : Snn_Op<"scan", ["bindings"], [
    Defaulted<"axis", Axes, "0", "The axis to step along: one for all sequences, or one for each">,
    Omittable<"output_axis", Integer, "The axis that outputs gain; by default the first `axis`">,
    Defaulted<"reverse", Flag, "false", "Whether to start at the end">, Lengths],
    [Snn_InModel, SingleBlock, OpAsmOpInterface]> {
  let summary = "Runs its body once for each step of some sequences";
  let description = [{
    `%step in %sequence` binds a sequence, and `%state = %first` a carried value. The results are
    the last carried values, and then each of the body's outputs for all steps. See
    [Loops](language.md#loops).
  }];
  let example = [{%last, %all = scan %step in %series, %state = %x, axis = 1 {
  %sum = add %state, %step
  %next = tanh %sum
  yield %next, %next
}
}];
  let repeats = true;
  let maxResults = 1000;
  let hasBody = true;
  let regions = (region SizedRegion<1>:$bodyRegion);
  let hasVerifier = 1;
}

def Snn_YieldOp : Snn_Op<"yield", ["x"], [], [ParentOneOf<["ScanOp", "OdeintOp"]>, Terminator]> {
  let summary = "Ends the body of a `scan` or an `odeint`";
  let description = [{
    A scan yields the next carried values, in order, and then any outputs.
  }];
  let example = [{%doubled = scan %step in %x, axis = 1 {
  %twice = mul %step, 2
  yield %twice
}
}];
  let repeats = true;
  let maxResults = 0;
}

def Snn_LstmOp : Snn_RecurrentOp<"lstm", 3, [Memory] # StackSettings # [
    Omittable<"proj_size", Count, "The size that `h` is projected to">]> {
  let summary = "Runs `lstm_cell` along a sequence, as `nn.LSTM` does";
  let description = [{
    `x` is `[length, batch, in]`. The results are the output, `[length, batch, directions *
    features]`, and the last `h` and `c`, each `[layers * directions, batch, features]`.

    With `lengths`, each row runs alone over its own first steps, as in a packed sequence, and its
    output past them is zero. A length outside 1 to `length` stops the step.

    With a name it owns `NAME.weight_ih_l0` and so on, which start uniform within
    `±1 / sqrt(features)`.
  }];
  let example = [{%y, %h, %c = lstm "encoder" %series, features = 8, batch_first = true}];
}

def Snn_GruOp : Snn_RecurrentOp<"gru", 2, StackSettings> {
  let summary = "Runs `gru_cell` along a sequence, as `lstm` does, and gives the output and `h`";
  let example = [{%y, %h = gru "encoder" %series, features = 8, layers = 2, batch_first = true}];
}

def Snn_RnnOp : Snn_RecurrentOp<"rnn", 2, [Nonlinearity] # StackSettings> {
  let summary = "Runs `rnn_cell` along a sequence, as `lstm` does, and gives the output and `h`";
  let example = [{%y = rnn "encoder" %series, features = 8, batch_first = true}];
}

def Snn_LstmCellOp : Snn_RecurrentOp<"lstm_cell", 2, [Memory]> {
  let summary = "Takes one step of an LSTM, and gives the next `h` and `c`";
  let description = [{
    ```
    i, f, g, o = dense(x, weight_ih, bias_ih) + dense(h, weight_hh, bias_hh)
    c = sigmoid(f) * c + sigmoid(i) * tanh(g)
    h = sigmoid(o) * tanh(c)
    ```
  }];
  let example = [{%h, %c = lstm_cell "cell" %x, features = 8}];
}

def Snn_GruCellOp : Snn_RecurrentOp<"gru_cell", 1, []> {
  let summary = "Takes one step of a GRU";
  let description = [{
    ```
    xr, xz, xn = dense(x, weight_ih, bias_ih)
    hr, hz, hn = dense(h, weight_hh, bias_hh)
    z = sigmoid(xz + hz)
    h = z * h + (1 - z) * tanh(xn + sigmoid(xr + hr) * hn)
    ```
  }];
  let example = [{%h = gru_cell "cell" %x, features = 4, h = %p}];
}

def Snn_RnnCellOp : Snn_RecurrentOp<"rnn_cell", 1, [Nonlinearity]> {
  let summary = "`f(dense(x, weight_ih, bias_ih) + dense(h, weight_hh, bias_hh))`";
  let example = "%h = rnn_cell %x, weights = [%w, %w], bias = false, h = %p";
}

} // Sequences
