// What a model takes, owns and gives. Part of SnnOps.td.

let section = "Declarations" in {

def Snn_InputOp : Snn_Op<"input", []> {
  let summary = "Declares an array that the caller supplies";
  let description = "`rows` and `time` may each name one axis. An input need not be used.";
  let example = [{%signal = input "signal" : f32[rows, time, 3]}];
  let named = "Required";
  let typed = "Required";
}

def Snn_OutputOp : Snn_Op<"output", ["x"], [
    Omittable<"entries", Entries, "The entries that write it; by default only predict">]> {
  let summary = "Declares a result for the caller";
  let description = [{
    Prediction reads only the inputs that its outputs depend on. After a call of several steps, an
    output without `rows` holds the last step's value.
  }];
  let example = [{output "probabilities" %p}];
  let named = "Required";
  let maxResults = 0;
}

def Snn_ParameterOp : Snn_Op<"parameter", [], [
    Omittable<"init", Init, "Its first value; by default zeros">, Frozen]> {
  let summary = "Declares a float tensor of fixed shape that the optimizer trains";
  let description = "Using it in several places shares it: its gradients are summed.";
  let example = [{%table = parameter "table", init = normal(0, 0.02) : f32[8, 4]}];
  let named = "Required";
  let typed = "Required";
}

def Snn_BufferOp : Snn_Op<"buffer", [], [
    Omittable<"init", Init, "Its first value; by default zeros">]> {
  let summary = "Declares a tensor of any element type and a fixed shape that is never trained";
  let description = "The caller gets, sets and saves it as a parameter.";
  let example = [{%seen = buffer "seen" : i64[4]}];
  let named = "Required";
  let typed = "Required";
}

def Snn_AssignOp : Snn_Op<"assign", ["buffer", "x"], [
    Omittable<"entries", Entries, "The entries that assign; by default all">]> {
  let summary = "Sets a buffer when the step commits";
  let description = [{
    Every use of the buffer sees its value from before the step. `x` broadcasts to its shape. A
    buffer has at most one `assign`.
  }];
  let example = "assign %average, %loss, entries = [train]";
  let maxResults = 0;
}

def Snn_CheckOp : Snn_Op<"check", ["condition", "value"], [
    Omittable<"entries", Entries, "The entries that check; by default all">]> {
  let summary = "Stops the step, with its name as the message, unless every element is true";
  let description = [{
    The step then changes nothing. The caller also gets a failing row, and that element of `value`.
  }];
  let example = [{check "x must be positive" %mask, %x}];
  let named = "Required";
  let minOperands = 1;
  let maxResults = 0;
}

def Snn_HyperparameterOp : Snn_Op<"hyperparameter", [], [
    Required<"value", Number, "Its first value">]> {
  let summary = "Declares an f64 scalar that the caller may change between steps";
  let example = [{%beta = hyperparameter "beta", value = 0.1}];
  let named = "Required";
}

def Snn_ConstantOp : Snn_Op<"constant", ["literal"]> {
  let summary = "Names a number or a list";
  let description = [{
    Without a type, it takes the type of what it meets, as a literal does. With one, a number fills
    the shape, and a list must have that shape.
  }];
  let example = "%rotation = constant [[0, -1], [1, 0]] : f32[2, 2]";
  let typed = "Optional";
}

def Snn_FullOp : Snn_Op<"full", ["x"]> {
  let summary = "Fills a shape, which may have `rows` and `time`, with a scalar";
  let example = "%state = full 0 : f32[rows, 8]";
  let typed = "Required";
}

def Snn_ArangeOp : Snn_Op<"arange", []> {
  let summary = "Counts from 0 along one axis";
  let description = "Rows count from the start of the step's batch.";
  let example = "%position = arange : i64[rows]";
  let typed = "Required";
}

def Snn_ExtentOp : Snn_Op<"extent", [], [
    Required<"of", Snn_ChoiceKind<["rows", "time"]>, "The axis">]> {
  let summary = "Gives this step's number of rows, or its length of time, as an i64";
  let example = "%count = extent of = rows";
}

} // Declarations
