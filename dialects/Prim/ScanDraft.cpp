#include "dialects/Prim/ScanDraft.h"

using namespace mlir;

namespace smallnn::prim {

Builder ScanDraft::builder() {
  Builder inBody(location, location.getContext());
  inBody.setInsertionPointToEnd(body());
  return inBody;
}

Value ScanDraft::addCarried(Value start) {
  initial.push_back(start);
  return body()->insertArgument(initial.size() - 1, start.getType(), location);
}

Value ScanDraft::addSequence(Value sequence) {
  sequences.push_back(sequence);
  return body()->addArgument(stepType(sequence.getType()), location);
}

ScanOp ScanDraft::create(OpBuilder &outside, ValueRange yielded, bool reverse, Value lengths) {
  Builder inBody = builder();
  YieldOp::create(inBody, yielded);
  SmallVector<Type> types(ValueRange(initial).getTypes());
  for (Value output : yielded.drop_front(initial.size()))
    types.push_back(sequenceType(shapeOf(sequences[0])[0], output.getType()));
  auto scan = ScanOp::create(outside, location, types, initial, sequences, lengths, reverse);
  scan.getBodyRegion().takeBody(region);
  return scan;
}

} // namespace smallnn::prim
