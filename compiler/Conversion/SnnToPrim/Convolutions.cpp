// Convolutions, as contractions of windows.

#include "compiler/Conversion/SnnToPrim/Layer.h"
#include "compiler/Conversion/SnnToPrim/Windows.h"
#include "dialects/Snn/Limits.h"

using namespace mlir;

namespace smallnn::snn {
namespace {

/// A convolution's checked operands. With several groups, each has an axis for them before its
/// first axis of channels.
struct Convolution {
  template <typename Op>
  LogicalResult read(Op op, ArrayRef<Size> padding);
  /// Merges the groups, and adds the bias.
  Value finish(Value result);

  Lowering &b;
  Value x;
  Value weight;
  Value bias;
  Geometry geometry;
  /// The number of axes for groups: 0 or 1.
  int64_t grouped = 0;
};

} // namespace

template <typename Op>
LogicalResult Convolution::read(Op op, ArrayRef<Size> padding) {
  constexpr bool kTransposed = std::is_same_v<Op, ConvTransposeOp>;
  Lowered input = spatialInput(b);
  if (failed(input) || failed(requireStaticAxes(b, *input, 1)))
    return failure();
  x = *input;
  int64_t groups = op.getGroups();
  Value passed = b.setting(op.getWeightAttr());
  bool describesOwn = op.getFeatures() || op.getKernel() || op.getInit();
  if (passed ? describesOwn : !op.getLabel() || !op.getFeatures() || !op.getKernel())
    return b.error() << "needs either a name with `features` and `kernel`, or `weight`";

  int64_t features = op.getFeatures().value_or(0);
  SmallVector<int64_t> kernel = op.getKernel().value_or(SmallVector<int64_t>());
  int64_t channels = prim::shapeOf(x)[1].size();
  if (channels % groups != 0)
    return b.error() << "cannot divide " << channels << " channels into " << groups << " groups";
  if (passed) {
    auto type = cast<RankedTensorType>(passed.getType());
    if (type.getRank() != prim::rankOf(x) || !type.hasStaticShape())
      return b.error() << "needs a weight with " << prim::rankOf(x)
                       << " axes of fixed size, but got " << spell(type);
    features = kTransposed ? type.getDimSize(1) * groups : type.getDimSize(0);
    kernel = llvm::to_vector(type.getShape().drop_front(kFirstSpatial));
  }
  if (features % groups != 0)
    return b.error() << "cannot divide " << features << " features into " << groups << " groups";

  SmallVector<Size> sizes = {{"kernel", kernel, &Sliding::size},
                             {"stride", op.getStride(), &Sliding::stride},
                             {"dilation", op.getDilation(), &Sliding::dilation}};
  llvm::append_range(sizes, padding);
  FailureOr<Geometry> written = readGeometry(b, x, sizes);
  if (failed(written))
    return failure();
  geometry = *written;

  prim::Shape shape = kTransposed ? prim::Shape{channels, features / groups}
                                  : prim::Shape{features, channels / groups};
  for (const Sliding &sliding : geometry)
    shape.push_back(sliding.size);
  if (failed(checkLimits(b.getLoc(), shape)))
    return failure();
  Initializer standard =
      Initializer::uniformFor(prim::staticElements(ArrayRef(shape).drop_front()));
  Weights weights(b, op, x);
  weight = weights.get("weight", op.getWeightAttr(), shape, op.getInit().value_or(standard));
  bias = weights.get("bias", op.getBiasAttr(), {features}, standard);
  if (succeeded(weights.status()) && groups > 1) {
    grouped = 1;
    x = splitAxis(b, x, 1, {groups, channels / groups});
    weight = splitAxis(b, weight, 0, {groups, shape[0].size() / groups});
  }
  return weights.status();
}

Value Convolution::finish(Value result) {
  if (grouped)
    result = mergeAxes(b, result, 1);
  return bias ? b.add(result, b.broadcast(bias, 1, prim::shapeOf(result))) : result;
}

/// Takes windows of `[batch, groups?, channels, (position, place)...]` and a weight of
/// `[groups?, features, channels, place...]`, and gives `[batch, groups?, features, position...]`.
static Value contractWindows(Lowering &b, Value windows, Value weight, int64_t grouped) {
  int64_t channel = 1 + grouped;
  prim::Shape from = prim::shapeOf(windows);
  Axes keptAxes = llvm::to_vector(llvm::seq(channel));
  Axes summedAxes = {channel};
  for (int64_t axis = channel + 1; axis < std::ssize(from); axis += 2) {
    keptAxes.push_back(axis);
    summedAxes.push_back(axis + 1);
  }
  prim::Shape shape = prim::extentsAt(from, keptAxes);
  prim::Extent features = prim::shapeOf(weight)[grouped];
  int64_t positions = prim::staticElements(ArrayRef(shape).drop_front(channel));
  windows = permute(b, windows, llvm::to_vector(llvm::concat<int64_t>(keptAxes, summedAxes)));

  prim::Shape result = shape;
  result.insert(result.begin() + channel, features);

  // With few positions the windows are no larger than the weight's share of the work, so a copy of
  // them is cheap, and both factors are then plain matrices.
  if (positions <= features.size()) {
    prim::Shape matrix = prim::shapeOf(weight);
    matrix.truncate(channel);
    matrix.push_back(prim::staticElements(prim::extentsAt(from, summedAxes)));
    weight = b.reshape(weight, matrix);
    shape.truncate(channel);
    shape.push_back(positions);
    prim::Shape patches = shape;
    patches.push_back(matrix.back());
    windows = b.reshape(windows, patches);
  }

  shape.insert(shape.begin() + channel, features);
  int64_t labels = prim::rankOf(windows) + 1;
  Axes weightLabels = llvm::to_vector(llvm::seq<int64_t>(1, channel + 1));
  llvm::append_range(weightLabels, llvm::seq(std::ssize(shape), labels));
  Value product =
      prim::ContractOp::create(b, prim::tensorType(shape, getElementTypeOrSelf(weight)), windows,
                               prim::otherAxes(channel, labels), weight, weightLabels);
  return b.reshape(product, result);
}

static Lowered conv(Lowering &b, ConvOp op) {
  Padding padding = op.getPadding();
  Convolution c{b};
  if (failed(c.read(op, {{"padding", padding.widths, &Sliding::before},
                         {"padding", padding.widths, &Sliding::after}})))
    return failure();
  for (Sliding &sliding : c.geometry) {
    if (padding.same && sliding.stride != 1)
      return b.error() << "needs a stride of 1 for `padding = same`";
    if (padding.same)
      std::tie(sliding.before, sliding.after) =
          std::pair((sliding.span() - 1) / 2, sliding.span() / 2);
  }
  Lowered windows = takeWindows(b, c.x, c.geometry, 0);
  if (failed(windows))
    return failure();
  return c.finish(contractWindows(b, *windows, c.weight, c.grouped));
}

static Lowered convTranspose(Lowering &b, ConvTransposeOp op) {
  Convolution c{b};
  if (failed(c.read(op, {{"padding", op.getPadding(), &Sliding::before},
                         {"output_padding", op.getOutputPadding(), &Sliding::after}})))
    return failure();

  // Each element of the input gives a window: [batch, groups?, features, (position, place)...].
  int64_t channel = 1 + c.grouped;
  int64_t summed = channel + 1 + 2 * std::ssize(c.geometry);
  prim::Shape shape = prim::shapeOf(c.x);
  shape[channel] = prim::shapeOf(c.weight)[channel];
  Axes inputLabels = llvm::to_vector(llvm::seq(channel));
  inputLabels.push_back(summed);
  Axes weightLabels(llvm::drop_begin(inputLabels));
  weightLabels.push_back(channel);
  for (const Sliding &sliding : c.geometry) {
    inputLabels.push_back(weightLabels.back() + 1);
    weightLabels.push_back(inputLabels.back() + 1);
    shape.insert(shape.begin() + weightLabels.back(), sliding.size);
  }
  Value result = prim::ContractOp::create(b, prim::tensorType(shape, getElementTypeOrSelf(c.x)),
                                          c.x, inputLabels, c.weight, weightLabels);

  int64_t axis = channel;
  for (const Sliding &sliding : c.geometry) {
    if (sliding.after >= std::max(sliding.stride, sliding.dilation))
      return b.error() << "needs `output_padding` to be below the stride or the dilation";
    int64_t length = (prim::shapeOf(result)[++axis].size() - 1) * sliding.stride + sliding.span();
    if (length + sliding.after <= 2 * sliding.before)
      return b.error() << "has `padding` that cuts away all " << length << " positions";
    result = b.overlapAdd(result, axis, length, sliding.stride, sliding.dilation);
    result = padWith(b, result, axis, -sliding.before, sliding.after - sliding.before, 0.0);
  }
  return c.finish(result);
}

void addConvolutionRules(Rules &rules) {
  rules.add<ConvOp>(conv);
  rules.add<ConvTransposeOp>(convTranspose);
}

} // namespace smallnn::snn
