#include "compiler/Transforms/EmbedWeights.h"

#include "dialects/Prim/Program.h"
#include "llvm/ADT/StringSet.h"

using namespace mlir;

namespace smallnn {
namespace {

struct Uses {
  SmallVector<prim::ReadOp> reads;
  prim::WriteOp initialization;
  bool isUpdated = false;
};

} // namespace

static FailureOr<DenseElementsAttr> valueOf(prim::SlotOp slot, const Weights &weights) {
  auto found = weights.find(slot.getLabel().str());
  if (found == weights.end())
    return emitError(slot.getLoc()) << "the weights have no tensor '" << slot.getLabel() << "'";
  const auto &[shape, reals, integers] = found->second;
  RankedTensorType type = slot.getType();
  Type element = type.getElementType();
  if (ArrayRef(shape) != type.getShape())
    return emitError(slot.getLoc())
           << "'" << slot.getLabel() << "' has the shape [" << ArrayRef(shape)
           << "] in the weights, but [" << type.getShape() << "] in the model";
  if (isa<FloatType>(element) ? reals.empty() : integers.empty())
    return emitError(slot.getLoc()) << "'" << slot.getLabel() << "' is " << element
                                    << " in the model, and of another kind in the weights";
  if (element.isF32())
    return DenseElementsAttr::get(type, ArrayRef(llvm::to_vector_of<float>(reals)));
  if (element.isF64())
    return DenseElementsAttr::get(type, ArrayRef(reals));
  if (element.isInteger(1))
    return DenseElementsAttr::get(type, ArrayRef(llvm::to_vector_of<bool>(integers)));
  return DenseElementsAttr::get(type, ArrayRef(integers));
}

static DenseMap<StringRef, Uses> findUses(ModuleOp module) {
  DenseMap<StringRef, Uses> uses;
  module.walk([&](prim::ReadOp read) { uses[read.getSlot()].reads.push_back(read); });
  module.walk([&](prim::WriteOp write) {
    if (write->getParentOfType<prim::EntryOp>().getKind() == prim::EntryKind::Initialize)
      uses[write.getSlot()].initialization = write;
    else
      uses[write.getSlot()].isUpdated = true;
  });
  return uses;
}

LogicalResult embedWeights(ModuleOp module, const Weights &weights) {
  auto withRole = [&](prim::Role role) {
    return llvm::filter_to_vector(module.getOps<prim::SlotOp>(),
                                  [&](prim::SlotOp slot) { return slot.getRole() == role; });
  };
  SmallVector<prim::SlotOp> parameters = withRole(prim::Role::Parameter);
  llvm::StringSet<> labels;
  for (prim::SlotOp slot : parameters)
    labels.insert(slot.getLabel());
  for (const auto &[name, array] : weights)
    if (!labels.contains(name))
      return emitError(module.getLoc())
             << "the weights have a tensor '" << name << "', which the model does not";

  bool isTrained = !withRole(prim::Role::LossSum).empty();
  DenseMap<StringRef, Uses> allUses = findUses(module);
  prim::Program program(module);
  for (prim::SlotOp slot : parameters) {
    FailureOr<DenseElementsAttr> value = valueOf(slot, weights);
    if (failed(value))
      return failure();
    Uses &uses = allUses[slot.getSymName()];
    if (uses.initialization)
      uses.initialization.erase();
    if (isTrained || uses.isUpdated) {
      prim::Builder b = program.appendTo(prim::EntryKind::Initialize, slot.getLoc());
      write(b, slot, arith::ConstantOp::create(b, *value));
      continue;
    }
    for (prim::ReadOp read : uses.reads)
      IRRewriter(read).replaceOpWithNewOp<arith::ConstantOp>(read, *value);
    slot.erase();
  }
  return success();
}

} // namespace smallnn
