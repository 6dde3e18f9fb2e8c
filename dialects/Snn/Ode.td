// Differential equations. Part of SnnOps.td.

defvar OdeMethod = Snn_ChoiceKind<["euler", "midpoint", "rk4", "dopri5", "tsit5", "stiff"]>;

let section = "Differential equations" in
def Snn_OdeintOp : Snn_Op<"odeint", ["bindings"], [
    Defaulted<"method", OdeMethod, "dopri5", "The last three choose their own steps">,
    Defaulted<"per_row", Flag, "false", "Whether the first axis of each state holds separate systems">,
    Defaulted<"rtol", Operand, "1e-7", "The relative tolerance of a step">,
    Defaulted<"atol", Operand, "1e-9", "The absolute tolerance of a step">,
    Omittable<"step_size", Operand, "Fixes the size of the steps">,
    Omittable<"first_step", Operand, "The first step to try; by default it is estimated">,
    Omittable<"min_step", Operand, "A step this small is accepted whatever its error">,
    Omittable<"max_step", Operand, "The largest step to try">,
    Defaulted<"safety", Positive, "0.9", "Scales the step that the error suggests">,
    Defaulted<"ifactor", Positive, "10", "The largest factor from one step to the next">,
    Defaulted<"dfactor", Positive, "0.2", "The smallest such factor">,
    Defaulted<"max_steps", Count, "10000", "The most steps in all, rejected ones included">],
    [Snn_InModel, SingleBlock, OpAsmOpInterface]> {
  let summary = "Solves the differential equation whose right-hand side is its body";
  let description = [{
    `%t in %times` binds the time, and each `%y = %start` a state. The body yields the slope of each
    state. Each result holds a state at all of `times`, along a new first axis. See
    [Differential equations](ode.md).
  }];
  let example = [{%times = arange : f32[5]
%path = odeint %t in %times, %state = %x, method = rk4 {
  %slope = neg %state
  yield %slope
}
}];
  let repeats = true;
  let maxResults = 1000;
  let hasBody = true;
  let regions = (region SizedRegion<1>:$bodyRegion);
  let hasVerifier = 1;
}
