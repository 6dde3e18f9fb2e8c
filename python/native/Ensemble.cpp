#include "python/native/Ensemble.h"

#include "python/native/Progress.h"

#include <fmt/format.h>

#include <algorithm>

namespace smallnn::python {
namespace {

/// Members run at the same time, so none may touch what another writes.
void requireOwnMemory(std::span<Variant::Pass *const> members) {
  struct Owned {
    Variant::Claim claim;
    size_t member;
  };
  std::vector<Owned> all;
  for (size_t member = 0; member < members.size(); ++member)
    for (const Variant::Claim &claim : members[member]->claims())
      all.push_back({claim, member});
  std::ranges::sort(all, std::less(), [](const Owned &each) { return each.claim.range.begin; });
  // Of those so far, the ones that reach furthest.
  const Owned *any = nullptr;
  const Owned *written = nullptr;
  for (const Owned &next : all) {
    if (const Owned *rival = next.claim.isWritten ? any : written;
        rival && rival->member != next.member && rival->claim.range.overlaps(next.claim.range))
      refuse(fmt::format("members {} and {} share a tensor that training changes; give each a copy "
                         "of its own",
                         std::min(rival->member, next.member),
                         std::max(rival->member, next.member)));
    for (const Owned **furthest : {&any, next.claim.isWritten ? &written : &any})
      if (!*furthest || (*furthest)->claim.range.end < next.claim.range.end)
        *furthest = &next;
  }
}

} // namespace

nb::list runEnsemble(std::span<Variant::Pass *const> members, const Epochs &epochs,
                     int32_t threads) {
  requireOwnMemory(members);
  std::vector<snn_member> described;
  for (Variant::Pass *member : members)
    described.push_back({member->model().handle(), member->inputs().data(), member->inputs().size(),
                         member->epochLosses()});
  ProgressReport report(epochs.onProgress);
  const snn_ensemble_options options = {
      .epochs = epochs.count,
      .batch_rows = epochs.batchRows,
      .shuffle = epochs.shuffle,
      .threads = threads,
      .on_progress = [](double done,
                        void *context) { return (*static_cast<ProgressReport *>(context))(done); },
      .context = &report};
  Result<> done = withoutGil([&] { return fitEnsemble(described, options); });
  for (Variant::Pass *member : members)
    member->finish();
  report.rethrow();
  if (std::ranges::none_of(described, &snn_member::status))
    must(std::move(done));

  nb::list messages;
  for (const snn_member &member : described)
    messages.append(nb::bytes(member.status == SNN_OK ? "" : member.error.message));
  return messages;
}

} // namespace smallnn::python
