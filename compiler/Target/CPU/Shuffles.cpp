#include "compiler/Target/CPU/Shuffles.h"

#include "compiler/Schedule/NestBuilder.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;

namespace smallnn::cpu {

static int64_t lanesOf(Value vector) { return cast<VectorType>(vector.getType()).getNumElements(); }

/// Lane `i` of the result is lane `source(i)` of `a` followed by `b`.
static Value shuffle(CodeBuilder &builder, Value a, Value b, int64_t lanes,
                     function_ref<int64_t(int64_t)> source) {
  return vector::ShuffleOp::create(builder, a, b, llvm::map_to_vector(llvm::seq(lanes), source));
}

static Value concatenate(CodeBuilder &builder, Values parts) {
  while (parts.size() > 1) {
    for (size_t i : llvm::seq(parts.size() / 2))
      parts[i] = shuffle(builder, parts[2 * i], parts[(2 * i) + 1], 2 * lanesOf(parts[2 * i]),
                         [](int64_t lane) { return lane; });
    parts.truncate(parts.size() / 2);
  }
  return parts.front();
}

/// Alternates runs of `run` lanes from one half of each group of `a` and of `b`.
static Value interleave(CodeBuilder &builder, Value a, Value b, int64_t run, int64_t half) {
  int64_t lanes = lanesOf(a);
  int64_t group = groupLanes(getElementTypeOrSelf(a), lanes);
  return shuffle(builder, a, b, lanes, [&](int64_t lane) {
    int64_t piece = lane % group / run;
    return (piece % 2 * lanes) + (lane / group * group) + (half * group / 2) + (piece / 2 * run) +
           (lane % run);
  });
}

int64_t groupLanes(Type element, int64_t lanes) {
  return std::min<int64_t>(lanes, element.getIntOrFloatBitWidth() == 64 ? 2 : 4);
}

Value resize(CodeBuilder &builder, Value vector, int64_t lanes) {
  int64_t present = lanesOf(vector);
  if (present == lanes)
    return vector;
  return shuffle(builder, vector, vector, lanes, [&](int64_t lane) {
    return lane < present ? lane : vector::ShuffleOp::kPoisonIndex;
  });
}

Values transpose(CodeBuilder &builder, ArrayRef<Value> rows) {
  int64_t group = lanesOf(rows.front());
  Values vectors;
  for (int64_t first : llvm::seq(group)) {
    Values parts;
    for (int64_t row = first; row < std::ssize(rows); row += group)
      parts.push_back(rows[row]);
    vectors.push_back(concatenate(builder, parts));
  }
  for (int64_t run = 1; run < group; run *= 2) {
    Values next;
    for (int64_t first = 0; first < group; first += 2 * run)
      for (int64_t i : llvm::seq(first, first + run))
        for (int64_t half : {0, 1})
          next.push_back(interleave(builder, vectors[i], vectors[i + run], run, half));
    vectors = next;
  }
  return vectors;
}

Value foldEach(CodeBuilder &builder, prim::Combiner combiner, Values vectors) {
  int64_t results = std::ssize(vectors);
  int64_t lanes = lanesOf(vectors.front());
  int64_t group = groupLanes(getElementTypeOrSelf(vectors.front()), lanes);
  // Each round halves the lanes that belong to one result, and packs two vectors into one.
  auto foldPairs = [&](function_ref<Value(Value, Value, int64_t)> pick) {
    Values folded;
    for (size_t i = 0; i < vectors.size(); i += 2) {
      Value other = vectors[std::min(i + 1, vectors.size() - 1)];
      Value low = pick(vectors[i], other, 0);
      folded.push_back(combine(builder, combiner, low, pick(vectors[i], other, 1)));
    }
    vectors = folded;
  };

  for (int64_t run = 1; run < group; run *= 2)
    foldPairs([&](Value a, Value b, int64_t half) { return interleave(builder, a, b, run, half); });
  for (int64_t groups = lanes / group; groups > 1; groups /= 2)
    foldPairs([&](Value a, Value b, int64_t parity) {
      return shuffle(
          builder, a, b, vectors.size() > 1 ? lanesOf(a) : lanesOf(a) / 2,
          [&](int64_t lane) { return lane + (lane / group * group) + (parity * group); });
    });
  return resize(builder, concatenate(builder, vectors), results);
}

} // namespace smallnn::cpu
