// The optimizers' arithmetic. Whatever does not vary by element is computed on scalars, in f64
// where it depends only on hyperparameters.

#include "compiler/Passes.h"
#include "dialects/Prim/Program.h"
#include "mlir/IR/TypeUtilities.h"

#include <functional>

namespace smallnn {
#define GEN_PASS_DEF_EXPANDOPTIMIZER
#include "compiler/Passes.h.inc"
} // namespace smallnn

using namespace mlir;
using arith::CmpFPredicate;

namespace smallnn {
namespace {

struct Parameter {
  prim::SlotOp slot;
  Value value;
  Value gradient;
};

/// Gives a parameter's next value. It holds the step's scalars in one float type.
using Update = std::function<Value(const Parameter &)>;

class Expansion : prim::Builder {
public:
  Expansion(prim::OptimizeOp op, prim::Program &program)
      : prim::Builder(op.getLoc(), op), op(op), program(program) {}

  LogicalResult run();

private:
  bool has(StringRef name) { return op.getSettings().contains(name); }
  Value setting(StringRef name) { return read(*this, program.slot(op.getSettings().get(name))); }
  Value setting(StringRef name, Type element) { return convert(setting(name), element); }

  Value advance(const Parameter &parameter, StringRef state, function_ref<Value(Value)> next);
  auto movingAverage(StringRef decay, Type element);
  auto addWeightDecay(Type element);
  void clipNorm(MutableArrayRef<Parameter> parameters);
  void clipValue(MutableArrayRef<Parameter> parameters);
  Update sgd(Type element);
  Update adam(Type element);
  Update rmsprop(Type element);
  Update updateFor(Type element);

  prim::OptimizeOp op;
  prim::Program &program;
};

} // namespace

/// Declares a tensor of state that starts at zero, and gives its value after this step.
Value Expansion::advance(const Parameter &parameter, StringRef state,
                         function_ref<Value(Value)> next) {
  Type type = parameter.value.getType();
  prim::SlotOp slot = program.addSlot(getLoc(), prim::Role::State,
                                      prim::SlotOp(parameter.slot).getLabel() + "." + state, type);
  prim::Builder initialize = program.appendTo(prim::EntryKind::Initialize, getLoc());
  write(initialize, slot, initialize.splat(0, type));
  Value value = next(read(*this, slot));
  write(*this, slot, value);
  return value;
}

auto Expansion::movingAverage(StringRef decay, Type element) {
  Value keep = setting(decay, element);
  Value take = convert(sub(1.0, setting(decay)), element);
  return [=, this](const Parameter &parameter, StringRef state, Value sample) {
    return advance(parameter, state, [&](Value old) {
      Value kept = mul(keep, old);
      return add(kept, mul(take, sample));
    });
  };
}

auto Expansion::addWeightDecay(Type element) {
  return [this, decay = setting("weight_decay", element)](const Parameter &parameter) {
    return add(parameter.gradient, mul(decay, parameter.value));
  };
}

void Expansion::clipNorm(MutableArrayRef<Parameter> parameters) {
  Value squares;
  for (const Parameter &parameter : parameters) {
    Value part = convert(sumAll(mul(parameter.gradient, parameter.gradient)), getF64Type());
    squares = squares ? add(squares, part) : part;
  }
  Value norm = add(apply<math::SqrtOp>(squares), 1e-6);
  Value ratio = div(setting("clip_norm"), norm);
  Value scale = select(compare(CmpFPredicate::OGT, ratio, 1.0), 1.0, ratio);
  for (Parameter &parameter : parameters)
    parameter.gradient =
        mul(parameter.gradient, convert(scale, getElementTypeOrSelf(parameter.gradient)));
}

void Expansion::clipValue(MutableArrayRef<Parameter> parameters) {
  for (Parameter &parameter : parameters) {
    Value bound = setting("clip_value", getElementTypeOrSelf(parameter.gradient));
    parameter.gradient = clamp(parameter.gradient, neg(bound), bound);
  }
}

Update Expansion::sgd(Type element) {
  Value lr = setting("lr", element);
  auto gradientOf = addWeightDecay(element);
  if (!has("momentum"))
    return [=, this](const Parameter &p) { return sub(p.value, mul(lr, gradientOf(p))); };

  Value momentum = setting("momentum", element);
  Value gain;
  if (has("dampening")) {
    // PyTorch does not dampen the first step, nor one without momentum.
    Value still = compare(CmpFPredicate::OEQ, setting("momentum"), 0.0);
    gain = convert(select(still, 1.0, sub(1.0, setting("dampening"))), element);
    gain = select(compare(arith::CmpIPredicate::eq, op.getStep(), 0.0), 1.0, gain);
  }
  return [=, this](const Parameter &p) {
    Value gradient = gradientOf(p);
    Value push = gain ? mul(gain, gradient) : gradient;
    Value direction =
        advance(p, "momentum_buffer", [&](Value old) { return add(mul(momentum, old), push); });
    if (op.getNesterov())
      direction = add(gradient, mul(momentum, direction));
    return sub(p.value, mul(lr, direction));
  };
}

Update Expansion::adam(Type element) {
  Value count = convert(apply<arith::AddIOp>(op.getStep(), 1.0), element);
  // 1 - beta^count, with no cancellation near beta = 1. At beta = 0 the exponent is -inf.
  auto correction = [&](StringRef beta) {
    Value logBeta = convert(apply<math::LogOp>(setting(beta)), element);
    return neg(apply<math::ExpM1Op>(mul(count, logBeta)));
  };
  Value lr = setting("lr", element);
  Value stepSize = div(lr, correction("beta1"));
  Value inverseRoot = div(1.0, apply<math::SqrtOp>(correction("beta2")));
  Value eps = setting("eps", element);
  auto averageMean = movingAverage("beta1", element);
  auto averageSquare = movingAverage("beta2", element);
  auto gradientOf = addWeightDecay(element);
  Value shrink;
  if (op.getRule() == prim::Optimizer::AdamW) {
    Value decay = setting("weight_decay");
    shrink = convert(sub(1.0, mul(setting("lr"), decay)), element);
  }

  return [=, this](const Parameter &p) {
    Value gradient = shrink ? p.gradient : gradientOf(p);
    Value mean = averageMean(p, "exp_avg", gradient);
    Value square = averageSquare(p, "exp_avg_sq", mul(gradient, gradient));
    if (op.getAmsgrad())
      square = advance(p, "max_exp_avg_sq", [&](Value old) {
        return select(compare(CmpFPredicate::OGT, old, square), old, square);
      });
    Value divisor = add(mul(apply<math::SqrtOp>(square), inverseRoot), eps);
    Value change = div(mul(stepSize, mean), divisor);
    return sub(shrink ? mul(shrink, p.value) : p.value, change);
  };
}

Update Expansion::rmsprop(Type element) {
  Value lr = setting("lr", element);
  Value eps = setting("eps", element);
  Value momentum = has("momentum") ? setting("momentum", element) : Value();
  auto average = movingAverage("alpha", element);
  auto gradientOf = addWeightDecay(element);

  return [=, this](const Parameter &p) {
    Value gradient = gradientOf(p);
    Value variance = average(p, "square_avg", mul(gradient, gradient));
    if (op.getCentered()) {
      Value mean = average(p, "grad_avg", gradient);
      variance = sub(variance, mul(mean, mean));
    }
    Value direction = div(gradient, add(apply<math::SqrtOp>(variance), eps));
    if (momentum)
      direction = advance(p, "momentum_buffer",
                          [&](Value old) { return add(mul(momentum, old), direction); });
    return sub(p.value, mul(lr, direction));
  };
}

Update Expansion::updateFor(Type element) {
  switch (op.getRule()) {
  case prim::Optimizer::Sgd:
    return sgd(element);
  case prim::Optimizer::Adam:
  case prim::Optimizer::AdamW:
    return adam(element);
  case prim::Optimizer::Rmsprop:
    return rmsprop(element);
  }
  llvm_unreachable("every optimizer is handled above");
}

LogicalResult Expansion::run() {
  SmallVector<Parameter> parameters;
  for (auto [symbol, gradient] : llvm::zip_equal(op.getParameters(), op.getGradients())) {
    if (gradient.getDefiningOp<prim::UnreachedOp>())
      continue;
    prim::SlotOp slot = program.slot(symbol);
    parameters.push_back({slot, read(*this, slot), gradient});
  }
  if (parameters.empty())
    return emitError("no gradient reaches any parameter from the loss, so nothing would train");

  if (has("clip_norm"))
    clipNorm(parameters);
  if (has("clip_value"))
    clipValue(parameters);
  DenseMap<Type, Update> updates;
  for (const Parameter &parameter : parameters) {
    Type element = getElementTypeOrSelf(parameter.value);
    Update &update = updates[element];
    if (!update)
      update = updateFor(element);
    write(*this, parameter.slot, update(parameter));
  }
  op.erase();
  return success();
}

/// Removes the gradient slots that are only ever given an unreached gradient.
static void eraseUnreachedGradients(ModuleOp module, const prim::Program &program) {
  llvm::MapVector<prim::SlotOp, SmallVector<Operation *>> uses;
  module.walk([&](Operation *op) {
    if (auto write = dyn_cast<prim::WriteOp>(op))
      uses[program.slot(write.getSlotAttr())].push_back(op);
    else if (auto read = dyn_cast<prim::ReadOp>(op))
      uses[program.slot(read.getSlotAttr())].push_back(op);
  });
  auto writesUnreached = [](Operation *op) {
    auto write = dyn_cast<prim::WriteOp>(op);
    return write && write.getValue().getDefiningOp<prim::UnreachedOp>();
  };
  for (auto &[slot, ops] : uses) {
    if (slot.getRole() != prim::Role::Gradient || !llvm::all_of(ops, writesUnreached))
      continue;
    for (Operation *op : ops)
      op->erase();
    slot.erase();
  }
}

namespace {

struct ExpandOptimizerPass : impl::ExpandOptimizerBase<ExpandOptimizerPass> {
  void runOnOperation() override {
    prim::Program program(getOperation());
    SmallVector<prim::OptimizeOp> ops;
    getOperation().walk([&](prim::OptimizeOp op) { ops.push_back(op); });
    for (prim::OptimizeOp op : ops)
      if (failed(Expansion(op, program).run()))
        return signalPassFailure();
    eraseUnreachedGradients(getOperation(), program);
  }
};

} // namespace
} // namespace smallnn
