#include "tools/smallnn-run/Ensemble.h"

#include "smallnn/ensemble.h"
#include "tools/smallnn-run/Console.h"
#include "tools/smallnn-run/Evaluate.h"
#include "tools/smallnn-run/Outputs.h"
#include "tools/smallnn-run/Signals.h"
#include "tools/smallnn-run/Train.h"

#include <algorithm>
#include <cstdio>

namespace smallnn::run {
namespace {

using namespace runtime;

struct Member {
  [[nodiscard]] int64_t epochsDone() const { return snn_model_progress(model.get()).epochs; }

  size_t index;
  Options options;
  std::unique_ptr<snn_model, decltype(&snn_model_destroy)> model{nullptr, snn_model_destroy};
  const DataSet *data = nullptr;
  const DataSet *validation = nullptr;
  /// Of its latest epoch in this run.
  std::optional<double> loss;
};

class Ensemble {
public:
  Ensemble(const snn_model *original, const Options &options)
      : original(original), artifact(*snn_model_describe(original)), options(options) {}

  snn_status run(snn_error *error) {
    std::vector<Options> each;
    each.reserve(*options.members);
    for (size_t index = 0; index < *options.members; ++index)
      each.push_back(options.forMember(index));
    if (snn_status status = checkOutputs(artifact, each, error))
      return status;
    for (Options &own : each)
      if (snn_status status = open(members.emplace_back(members.size(), std::move(own)), error))
        return status;
    // A member that failed in an earlier run may have no checkpoint.
    forEach([](Member &member, snn_error *cause) {
      return restore(member.model.get(), member.options, cause);
    });
    for (Member &member : members)
      if (snn_status status = setHyperparameters(member.model.get(), member.options, error))
        return status;

    if (options.epochs)
      withDeferredSignals([&] { return train(); });
    forEach([&](Member &member, snn_error *cause) { return finish(member, cause); });
    if (members.size() == options.members)
      return SNN_OK;
    return fail(error, SNN_BAD_DATA, "{} of {} members failed", *options.members - members.size(),
                *options.members);
  }

private:
  /// Drops the members for which `body` fails, and says why.
  void forEach(const std::function<snn_status(Member &, snn_error *)> &body) {
    for (Member &member : members) {
      if (snn_error cause; body(member, &cause) != SNN_OK) {
        std::fprintf(stderr, "smallnn-run: member %zu: %s\n", member.index, cause.message);
        member.model.reset();
      }
    }
    std::erase_if(members, [](const Member &member) { return !member.model; });
  }

  snn_status read(const char *option, const Files &files, const DataSet *&found, snn_error *error) {
    const auto [entry, isNew] = sets.try_emplace({option, files}, option);
    found = &entry->second;
    return isNew ? entry->second.read(artifact, files, error) : SNN_OK;
  }

  snn_status open(Member &member, snn_error *error) {
    snn_model *model = nullptr;
    if (snn_status status = snn_model_spawn(original, &member.options.modelOptions, &model, error))
      return status;
    member.model.reset(model);
    if (snn_status status = read("--input", member.options.inputs, member.data, error))
      return status;
    if (snn_status status =
            read("--validation", member.options.validation, member.validation, error))
      return status;
    for (const auto &[isNeeded, data, entry] :
         {std::tuple{options.epochs > 0, member.data, SNN_ENTRY_TRAIN},
          {!options.predictions.empty(), member.data, SNN_ENTRY_PREDICT},
          {!options.validation.empty(), member.validation, SNN_ENTRY_EVALUATE}})
      if (snn_status status = isNeeded ? data->require(artifact, entry, error) : SNN_OK)
        return status;
    return SNN_OK;
  }

  snn_status train() {
    Clock::time_point lastSave = Clock::now();
    while (!members.empty() && !isInterrupted()) {
      const int64_t done = std::ranges::min_element(members, {}, &Member::epochsDone)->epochsDone();
      if (done >= *options.epochs)
        break;
      if (Clock::now() - lastSave >= kSaveInterval) {
        save();
        lastSave = Clock::now();
      }
      runEpoch(done + 1);
    }
    save();
    if (isInterrupted())
      print("interrupted\n");
    return SNN_OK;
  }

  void save() {
    if (options.save)
      forEach([](Member &member, snn_error *cause) {
        return snn_model_save(member.model.get(), member.options.save->c_str(), SNN_CHECKPOINT,
                              cause);
      });
  }

  void runEpoch(int64_t epoch) {
    std::vector<snn_member> due;
    for (Member &member : members)
      if (member.epochsDone() < epoch)
        due.push_back(
            {member.model.get(), member.data->data(), member.data->size(), &member.loss.emplace()});
    label = epochLabel(epoch, *options.epochs);
    const snn_ensemble_options fit{.epochs = 1,
                                   .batch_rows = options.batchRows,
                                   .shuffle = options.shuffle,
                                   .threads = options.modelOptions.threads,
                                   .on_progress = onProgress,
                                   .context = this};
    snn_error refusal;
    const Clock::time_point start = Clock::now();
    const bool isRefused = snn_ensemble_fit(due.data(), due.size(), &fit, &refusal) != SNN_OK &&
                           std::ranges::none_of(due, &snn_member::status);
    const std::chrono::duration<double> elapsed = Clock::now() - start;
    bar.clear();

    std::vector<double> losses;
    auto result = due.begin();
    forEach([&](Member &member, snn_error *cause) {
      if (result == due.end() || result->model != member.model.get())
        return SNN_OK;
      const snn_member &own = *result++;
      *cause = isRefused ? refusal : own.error;
      if (isRefused || own.status != SNN_OK)
        return member.data->blame(isRefused ? SNN_BAD_ARGUMENT : own.status, cause);
      const double loss =
          member.epochsDone() < epoch ? snn_model_progress(own.model).loss_sum : *member.loss;
      const snn_status status = requireFinite("loss", loss, epoch, cause);
      if (status == SNN_OK)
        losses.push_back(loss);
      return status;
    });
    std::ranges::sort(losses);
    if (!losses.empty() && !isInterrupted())
      print(fmt::format("{}  {:.3f} s  best {}  median {}\n", label, elapsed.count(),
                        Score{losses.front()}.text(), Score{losses[losses.size() / 2]}.text()));
  }

  static bool onProgress(double done, void *context) {
    Ensemble &self = *static_cast<Ensemble *>(context);
    self.bar.draw(self.label, done, "");
    return !isInterrupted();
  }

  snn_status finish(const Member &member, snn_error *error) const {
    snn_model *model = member.model.get();
    std::string line =
        fmt::format("member {}  seed {}", member.index, snn_model_progress(model).seed);
    for (const auto &[name, values] : options.hyperparameters)
      if (values.size() > 1)
        line += fmt::format("  {} {}", name, values[member.index]);
    if (member.loss)
      line += "  " + Score{*member.loss}.text();
    const bool scoresInputs = !options.epochs && options.predictions.empty();
    for (const auto &[data, prefix] : {std::pair{scoresInputs ? member.data : nullptr, "  "},
                                       {member.validation, "  validation "}}) {
      if (!data || data->empty())
        continue;
      Score score;
      if (snn_status status = evaluate(model, *data, options.batchRows, score, error))
        return status;
      line += prefix + score.text();
    }
    print(line + '\n');
    return options.predictions.empty()
               ? SNN_OK
               : writePredictions(model, *member.data, member.options, error);
  }

  const snn_model *original;
  const snn_artifact &artifact;
  const Options &options;
  /// By option and files, so that members who name the same files share their contents.
  std::map<std::pair<std::string, Files>, DataSet> sets;
  /// Those that have not failed.
  std::vector<Member> members;
  std::string label;
  ProgressBar bar;
};

} // namespace

snn_status runEnsemble(const snn_model *original, const Options &options, snn_error *error) {
  return Ensemble(original, options).run(error);
}

} // namespace smallnn::run
