#include "test/fuzz/Difference.h"

#include "runtime/Support/Tensor.h"

#include <cmath>

namespace smallnn::fuzz {
namespace {

using reference::SlotKey;
using reference::Slots;

// An element's tolerance has two parts, both in epsilons. An update is thus held to its own size,
// and not to that of the parameter which it is added to.
/// Of the element, for rounding it at every step.
constexpr double kOfElement = 4;
/// Of the largest change that the call makes in the element's family.
constexpr double kOfChange = 128;

/// Slots that hold the same quantity for different parameters, as all gradients do. One member may
/// be zero but for rounding, as is the gradient of a bias whose batch mean is subtracted.
SlotKey familyOf(const SlotKey &key) {
  const auto &[role, name] = key;
  if (role == SNN_ROLE_PARAMETER || role == SNN_ROLE_GRADIENT)
    return {role, ""};
  return {role, name.substr(name.rfind('.') + 1)};
}

std::map<SlotKey, double> largestChanges(const Slots &before, const Slots &after) {
  std::map<SlotKey, double> changes;
  for (const auto &[key, array] : after) {
    // Outputs and losses are sums of terms whose size is about 1, however small the sums are.
    const bool isForward = key.first == SNN_ROLE_OUTPUT || key.first == SNN_ROLE_LOSS_SUM;
    double &largest = changes.try_emplace(familyOf(key), isForward ? 1 : 0).first->second;
    const auto old = before.find(key);
    for (size_t i = 0; i < array.reals.size(); ++i)
      largest = std::fmax(
          largest, std::abs(array.reals[i] - (old == before.end() ? 0 : old->second.reals[i])));
  }
  return changes;
}

std::string nameOf(const SlotKey &key) {
  return fmt::format("{} \"{}\"", runtime::roleName(key.first), key.second);
}

} // namespace

Difference compare(const Slots &actual, const Slots &expected, const Slots &before,
                   double epsilon) {
  const std::map<SlotKey, double> changes = largestChanges(before, expected);
  Difference worst;
  for (const auto &[key, wanted] : expected) {
    const auto found = actual.find(key);
    if (found == actual.end() || found->second.shape != wanted.shape ||
        found->second.integers != wanted.integers)
      return {INFINITY, nameOf(key) + " is missing, or has another shape or other integers"};
    const double change = changes.at(familyOf(key));
    for (size_t i = 0; i < wanted.reals.size(); ++i) {
      const double is = found->second.reals[i];
      const double should = wanted.reals[i];
      if (is == should)
        continue;
      const double tolerance = epsilon * (kOfElement * std::abs(should) + kOfChange * change);
      const double size = std::isfinite(is - should) ? std::abs(is - should) / tolerance : INFINITY;
      if (size > worst.size)
        worst = {size, fmt::format("element {} of {} is {}, not {}: {:.3g} times the tolerance", i,
                                   nameOf(key), is, should, size)};
    }
  }
  return worst;
}

} // namespace smallnn::fuzz
