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
  /// Writes ahead of `place`.
  Expansion(prim::OptimizeOp op, Operation *place, prim::Program &program);

  /// What the gradients of `all` are multiplied by to bound their norm. Null if there is no bound.
  Value clippingFactor(ArrayRef<Expansion> all);
  /// `factor` may be null.
  void run(Value factor);

  /// Those that a gradient reaches.
  SmallVector<Parameter> parameters;

private:
  bool has(StringRef name) { return op.getSettings().contains(name); }
  Value setting(StringRef name) { return read(*this, program.slot(op.getSettings().get(name))); }
  Value setting(StringRef name, Type element) { return convert(setting(name), element); }

  Value advance(const Parameter &parameter, StringRef state, function_ref<Value(Value)> next);
  auto movingAverage(StringRef decay, Type element);
  auto addWeightDecay(Type element);
  /// The number of this step, from 1.
  Value count(Type element) { return convert(apply<arith::AddIOp>(op.getStep(), 1.0), element); }
  Value correction(StringRef beta, Value steps);
  Update sgd(Type element);
  Update adam(Type element);
  Update rmsprop(Type element);
  Update adagrad(Type element);
  Update adadelta(Type element);
  Update adamax(Type element);
  Update radam(Type element);
  Update updateFor(Type element);

  prim::OptimizeOp op;
  prim::Program &program;
};

} // namespace

Expansion::Expansion(prim::OptimizeOp op, Operation *place, prim::Program &program)
    : prim::Builder(op.getLoc(), place), op(op), program(program) {
  for (auto [symbol, gradient] : llvm::zip_equal(op.getParameters(), op.getGradients())) {
    if (gradient.getDefiningOp<prim::UnreachedOp>())
      continue;
    prim::SlotOp slot = program.slot(symbol);
    parameters.push_back({slot, read(*this, slot), gradient});
  }
}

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

Value Expansion::clippingFactor(ArrayRef<Expansion> all) {
  if (!has("clip_norm"))
    return {};
  Value squares;
  for (const Expansion &group : all) {
    for (const Parameter &parameter : group.parameters) {
      Value part = convert(sumAll(mul(parameter.gradient, parameter.gradient)), getF64Type());
      squares = squares ? add(squares, part) : part;
    }
  }
  Value norm = add(apply<math::SqrtOp>(squares), 1e-6);
  Value ratio = div(setting("clip_norm"), norm);
  return select(compare(CmpFPredicate::OGT, ratio, 1.0), 1.0, ratio);
}

/// `1 - beta^steps`, with no cancellation near beta = 1. At beta = 0 the exponent is -inf.
Value Expansion::correction(StringRef beta, Value steps) {
  Value logBeta = convert(apply<math::LogOp>(setting(beta)), getElementTypeOrSelf(steps));
  return neg(apply<math::ExpM1Op>(mul(steps, logBeta)));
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
  Value steps = count(element);
  Value lr = setting("lr", element);
  // Both corrections go into scalars, which saves each element two multiplications.
  Value root = apply<math::SqrtOp>(correction("beta2", steps));
  Value stepSize = mul(div(lr, correction("beta1", steps)), root);
  Value eps = mul(setting("eps", element), root);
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
    Value change = mul(stepSize, div(mean, add(apply<math::SqrtOp>(square), eps)));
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

Update Expansion::adagrad(Type element) {
  Value slowing = add(mul(convert(op.getStep(), getF64Type()), setting("lr_decay")), 1.0);
  Value lr = convert(div(setting("lr"), slowing), element);
  Value eps = setting("eps", element);
  auto gradientOf = addWeightDecay(element);

  return [=, this](const Parameter &p) {
    Value gradient = gradientOf(p);
    Value sum = advance(p, "sum", [&](Value old) { return add(old, mul(gradient, gradient)); });
    return sub(p.value, div(mul(lr, gradient), add(apply<math::SqrtOp>(sum), eps)));
  };
}

Update Expansion::adadelta(Type element) {
  Value lr = setting("lr", element);
  Value eps = setting("eps", element);
  Value keep = setting("rho", element);
  Value take = convert(sub(1.0, setting("rho")), element);
  auto average = movingAverage("rho", element);
  auto gradientOf = addWeightDecay(element);

  return [=, this](const Parameter &p) {
    Value gradient = gradientOf(p);
    Value square = add(average(p, "square_avg", mul(gradient, gradient)), eps);
    Value change;
    advance(p, "acc_delta", [&](Value old) {
      change = mul(apply<math::SqrtOp>(div(add(old, eps), square)), gradient);
      Value kept = mul(keep, old);
      return add(kept, mul(take, mul(change, change)));
    });
    return sub(p.value, mul(lr, change));
  };
}

Update Expansion::adamax(Type element) {
  Value lr = setting("lr", element);
  Value stepSize = div(lr, correction("beta1", count(element)));
  Value decay = setting("beta2", element);
  Value eps = setting("eps", element);
  auto averageMean = movingAverage("beta1", element);
  auto gradientOf = addWeightDecay(element);

  return [=, this](const Parameter &p) {
    Value gradient = gradientOf(p);
    Value mean = averageMean(p, "exp_avg", gradient);
    Value size = add(apply<math::AbsFOp>(gradient), eps);
    Value largest = advance(
        p, "exp_inf", [&](Value old) { return apply<arith::MaximumFOp>(mul(decay, old), size); });
    return sub(p.value, div(mul(stepSize, mean), largest));
  };
}

Update Expansion::radam(Type element) {
  // The number of steps that the average of squares stands for, now and in the limit.
  Value steps = count(getF64Type());
  Value filled = correction("beta2", steps);
  Value limit = sub(div(2.0, sub(1.0, setting("beta2"))), 1.0);
  Value length = sub(limit, div(mul(mul(steps, 2.0), sub(1.0, filled)), filled));
  auto spread = [&](Value rho) { return div(mul(sub(rho, 4.0), sub(rho, 2.0)), rho); };
  Value rectifier = apply<math::SqrtOp>(mul(div(spread(length), spread(limit)), filled));
  Value adapts = compare(CmpFPredicate::OGT, length, 5.0);
  Value rate = div(setting("lr"), correction("beta1", steps));
  Value stepSize = convert(select(adapts, mul(rate, rectifier), rate), element);
  Value eps = setting("eps", element);
  auto averageMean = movingAverage("beta1", element);
  auto averageSquare = movingAverage("beta2", element);
  auto gradientOf = addWeightDecay(element);

  return [=, this](const Parameter &p) {
    Value gradient = gradientOf(p);
    Value mean = averageMean(p, "exp_avg", gradient);
    Value square = averageSquare(p, "exp_avg_sq", mul(gradient, gradient));
    Value divisor = select(adapts, add(apply<math::SqrtOp>(square), eps), 1.0);
    return sub(p.value, div(mul(stepSize, mean), divisor));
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
  case prim::Optimizer::Adagrad:
    return adagrad(element);
  case prim::Optimizer::Adadelta:
    return adadelta(element);
  case prim::Optimizer::Adamax:
    return adamax(element);
  case prim::Optimizer::Radam:
    return radam(element);
  }
  llvm_unreachable("every optimizer is handled above");
}

void Expansion::run(Value factor) {
  DenseMap<Type, Update> updates;
  for (Parameter &parameter : parameters) {
    Type element = getElementTypeOrSelf(parameter.value);
    if (factor)
      parameter.gradient = mul(parameter.gradient, convert(factor, element));
    if (has("clip_value")) {
      Value bound = setting("clip_value", element);
      parameter.gradient = clamp(parameter.gradient, neg(bound), bound);
    }
    if (op.getMaximize())
      parameter.gradient = neg(parameter.gradient);
    Update &update = updates[element];
    if (!update)
      update = updateFor(element);
    write(*this, parameter.slot, update(parameter));
  }
}

/// Expands an entry's optimizers together, since one norm is taken over all of their gradients.
static LogicalResult expandOptimizers(prim::EntryOp entry, prim::Program &program) {
  auto ops = llvm::to_vector(entry.getOps<prim::OptimizeOp>());
  SmallVector<Expansion, 1> groups;
  for (prim::OptimizeOp op : ops)
    groups.emplace_back(op, ops.back(), program);
  if (!ops.empty() &&
      llvm::all_of(groups, [](Expansion &group) { return group.parameters.empty(); }))
    return emitError(ops.front().getLoc(),
                     "no gradient reaches any parameter from the loss, so nothing would train");
  Value factor;
  for (Expansion &group : groups)
    factor = factor ? factor : group.clippingFactor(groups);
  for (Expansion &group : groups)
    group.run(factor);
  for (prim::OptimizeOp op : ops)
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
    for (prim::EntryOp entry : llvm::to_vector(getOperation().getOps<prim::EntryOp>()))
      if (failed(expandOptimizers(entry, program)))
        return signalPassFailure();
    eraseUnreachedGradients(getOperation(), program);
  }
};

} // namespace
} // namespace smallnn
