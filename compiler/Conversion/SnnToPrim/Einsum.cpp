// Einstein summation, as a chain of contractions.

#include "compiler/Conversion/SnnToPrim/Lowering.h"

#include "dialects/Snn/Limits.h"
#include "llvm/ADT/StringExtras.h"

using namespace mlir;

namespace smallnn::snn {
namespace {

/// A letter, or a negative number for an axis under `...`, counted from the last of those.
using Label = int64_t;
using Labels = SmallVector<Label>;

struct Factor {
  Value value;
  Labels labels;
};

} // namespace

/// The labels that `term` gives, if `...` stands for `hidden` axes.
static std::optional<Labels> readTerm(StringRef term, int64_t hidden) {
  auto [before, after] = term.split("...");
  Labels labels(before.begin(), before.end());
  if (term.contains("..."))
    llvm::append_range(labels, llvm::seq<Label>(-hidden, 0));
  llvm::append_range(labels, after);
  auto isWord = [](StringRef part) { return llvm::all_of(part, llvm::isAlpha); };
  return isWord(before) && isWord(after) ? std::optional(labels) : std::nullopt;
}

static Axes placesOf(ArrayRef<Label> labels, ArrayRef<Label> among) {
  return llvm::map_to_vector(
      labels, [&](Label label) -> int64_t { return llvm::find(among, label) - among.begin(); });
}

/// Removes the axes that broadcast, and takes the diagonal where a label is repeated.
static Factor simplify(Lowering &b, Factor factor, const std::map<Label, prim::Extent> &extents) {
  auto &[value, labels] = factor;
  for (int64_t axis : llvm::reverse(llvm::seq(prim::rankOf(value)))) {
    prim::Shape shape = prim::shapeOf(value);
    int64_t first = placesOf(labels[axis], labels).front();
    if (shape[axis] != extents.at(labels[axis])) {
      value = splitAxis(b, value, axis, {});
    } else if (first != axis) {
      Value row = positions(b, shape, first, b.getI32Type());
      Value column = positions(b, shape, axis, b.getI32Type());
      value = pick(b, value, b.compare(arith::CmpIPredicate::eq, row, column), axis);
    } else {
      continue;
    }
    labels.erase(labels.begin() + axis);
  }
  return factor;
}

/// Sums over the labels that `isWanted` refuses.
static Factor sumOut(Lowering &b, const Factor &factor, function_ref<bool(Label)> isWanted) {
  auto summed = llvm::filter_to_vector(factor.labels, std::not_fn(isWanted));
  return {b.reduce(prim::Combiner::Sum, factor.value, placesOf(summed, factor.labels)),
          llvm::filter_to_vector(factor.labels, isWanted)};
}

static FailureOr<Value> multiply(Lowering &b, ArrayRef<Factor> factors, const Labels &output,
                                 const std::map<Label, prim::Extent> &extents) {
  auto wantedBy = [&](ArrayRef<Factor> others) {
    return [&output, others](Label label) {
      auto has = [&](const Factor &other) { return llvm::is_contained(other.labels, label); };
      return llvm::is_contained(output, label) || llvm::any_of(others, has);
    };
  };
  Factor product = sumOut(b, factors.front(), wantedBy(factors.drop_front()));
  for (size_t next = 1; next < factors.size(); ++next) {
    auto isKept = wantedBy(factors.drop_front(next + 1));
    Factor factor = sumOut(b, factors[next], [&](Label label) {
      return isKept(label) || llvm::is_contained(product.labels, label);
    });
    // The result's labels come first, in the output's order as far as it has them.
    llvm::SetVector<Label> present(llvm::from_range, product.labels);
    present.insert_range(factor.labels);
    Labels order(present.getArrayRef());
    llvm::stable_sort(order, [&](Label x, Label y) {
      return std::pair(!isKept(x), placesOf(x, output)[0]) <
             std::pair(!isKept(y), placesOf(y, output)[0]);
    });
    Labels kept = llvm::filter_to_vector(order, isKept);
    auto shape = llvm::map_to_vector(kept, [&](Label label) { return extents.at(label); });
    if (failed(checkLimits(b.getLoc(), shape)))
      return failure();
    product = {prim::ContractOp::create(
                   b, prim::tensorType(shape, getElementTypeOrSelf(factor.value)), product.value,
                   placesOf(product.labels, order), factor.value, placesOf(factor.labels, order)),
               kept};
  }
  return permute(b, product.value, placesOf(output, product.labels));
}

/// Without `->`, the output has the axes under `...` and then each letter that appears once.
static std::optional<Labels> readOutput(StringRef equation,
                                        const std::map<Label, prim::Extent> &extents) {
  if (!equation.contains("->"))
    return llvm::filter_to_vector(llvm::make_first_range(extents), [&](Label label) {
      return label < 0 || equation.count(static_cast<char>(label)) == 1;
    });
  int64_t hidden = llvm::count_if(extents, [](const auto &entry) { return entry.first < 0; });
  std::optional<Labels> output = readTerm(equation.split("->").second, hidden);
  auto isSound = [&](Label label) {
    return extents.contains(label) && llvm::count(*output, label) == 1;
  };
  return output && llvm::all_of(*output, isSound) ? output : std::nullopt;
}

static Lowered einsum(Lowering &b, EinsumOp op) {
  FailureOr<Values> operands = b.promote(b.operands());
  if (failed(operands))
    return failure();
  std::string equation = op.getLabel().str();
  std::erase(equation, ' ');
  auto terms = llvm::to_vector(llvm::split(StringRef(equation).split("->").first, ','));
  terms.resize(std::max<size_t>(terms.size(), 1));
  if (terms.size() != operands->size())
    return b.error() << "has " << terms.size() << " terms for " << operands->size() << " operands";

  SmallVector<Factor> factors;
  std::map<Label, prim::Extent> extents;
  for (auto [term, value] : llvm::zip_equal(terms, *operands)) {
    int64_t hidden = prim::rankOf(value) - llvm::count_if(term, llvm::isAlpha);
    std::optional<Labels> labels = readTerm(term, std::max<int64_t>(hidden, 0));
    if (!labels || std::ssize(*labels) != prim::rankOf(value))
      return b.error() << "cannot label the axes of " << spellType(value) << " with `" << term
                       << '`';
    for (auto [label, extent] : llvm::zip_equal(*labels, prim::shapeOf(value))) {
      prim::Extent &common = extents.try_emplace(label, extent).first->second;
      FailureOr<prim::Shape> joined = b.broadcastShapes(common, extent);
      if (failed(joined))
        return failure();
      common = joined->front();
    }
    factors.push_back({value, *labels});
  }
  std::optional<Labels> output = readOutput(equation, extents);
  if (!output)
    return b.error() << "needs its output to name axes of the operands, each at most once";
  for (Factor &factor : factors)
    factor = simplify(b, factor, extents);
  return multiply(b, factors, *output, extents);
}

void addEinsumRules(Rules &rules) { rules.add<EinsumOp>(einsum); }

} // namespace smallnn::snn
