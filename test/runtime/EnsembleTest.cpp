#include "smallnn/ensemble.h"
#include "test/runtime/Emulated.h"

#include <deque>

namespace smallnn {
namespace {

using testing::DoubleNear;
using testing::HasSubstr;
using testing::Pointwise;

constexpr int64_t kEpochs = 3;

struct Placing {
  const char *name;
  const char *artifact;
  int64_t batchRows;
  size_t members;
  snn_place place;
};

/// Members that differ in their seeds, learning rates and data.
class EnsembleTest : public EmulatedTest, public testing::WithParamInterface<Placing> {
protected:
  EnsembleTest() {
    const Model original = must(Model::load(GetParam().artifact));
    for (size_t i = 0; i < GetParam().members; ++i) {
      models.push_back(spawn(original, i));
      inputs.push_back(points.rows(i, kRows));
      losses.emplace_back(kEpochs);
      members.push_back({models[i].handle(), inputs[i].data(), inputs[i].size(), losses[i].data()});
    }
  }

  static Model spawn(const Model &original, size_t index) {
    Model model = must(original.spawn({.seed = index}));
    must(model.setHyperparameter("lr", 0.01 + 0.001 * static_cast<double>(index)));
    return model;
  }

  Result<> fit() { return fitEnsemble(members, options); }

  void expectAsAlone(size_t index) {
    SCOPED_TRACE(testing::Message() << "member " << index);
    Model alone = spawn(models[0], index);
    std::vector<double> expected(kEpochs);
    const Result<> done = alone.fit(inputs[index], {.epochs = kEpochs,
                                                    .batch_rows = options.batch_rows,
                                                    .shuffle = options.shuffle,
                                                    .epoch_losses = expected.data()});
    EXPECT_EQ(members[index].status == SNN_OK ? "" : members[index].error.message,
              done ? "" : done.error().message);
    EXPECT_EQ(models[index].progress().steps, alone.progress().steps);
    EXPECT_EQ(models[index].progress().rows_done, alone.progress().rows_done);
    EXPECT_THAT(losses[index], Pointwise(DoubleNear(1e-5), expected));
    EXPECT_THAT(weights(models[index]), near(weights(alone)));
  }

  static constexpr size_t kRows = 43;
  Points points{100};
  snn_ensemble_options options = {
      .epochs = kEpochs, .batch_rows = GetParam().batchRows, .shuffle = true, .threads = 2};
  std::vector<Model> models;
  std::deque<std::array<snn_tensor, 2>> inputs;
  std::deque<std::vector<double>> losses;
  std::vector<snn_member> members;
};

TEST_P(EnsembleTest, EachMemberTrainsAsItWouldAlone) {
  must(fit());
  for (size_t i = 0; i < members.size(); ++i) {
    EXPECT_EQ(members[i].place, GetParam().place);
    expectAsAlone(i);
  }
}

TEST_P(EnsembleTest, MembersMayDifferInTheirRows) {
  options.shuffle = false;
  inputs[1] = points.rows(5, 9);
  must(fit());
  for (size_t i = 0; i < members.size(); ++i)
    expectAsAlone(i);
}

TEST_P(EnsembleTest, AMemberThatFailsStopsAloneWithItsOwnError) {
  Points wrong(kRows);
  wrong.y[17] = 7;
  inputs[0] = inputs[2] = wrong.all();
  const Result<> done = fit();
  EXPECT_THAT(done, FailsWith(SNN_BAD_DATA, "member 0: step "));
  EXPECT_EQ(members[2].error.row, 17);
  for (size_t i = 0; i < members.size(); ++i)
    expectAsAlone(i);
}

TEST_P(EnsembleTest, AMemberThatDivergesTouchesNoOther) {
  Points wrong(kRows);
  wrong.x[5] = INFINITY;
  inputs[0] = wrong.all();
  must(fit());
  EXPECT_TRUE(std::isnan(losses[0].back()));
  for (size_t i = 1; i < members.size(); ++i)
    expectAsAlone(i);
}

TEST_P(EnsembleTest, TrainsTheArraysThatAMemberIsBoundTo) {
  std::vector<float> own = weights(models[1]);
  must(models[1].bind(SNN_ROLE_PARAMETER, tensor("out.weight", own.data(), 3, 4)));
  must(fit());
  expectAsAlone(1);
  EXPECT_EQ(own, weights(models[1]));
}

TEST_P(EnsembleTest, StopsWhenAskedAndKeepsItsSteps) {
  options.epochs = INT64_MAX;
  options.on_progress = [](double done, void *) { return done < 0 || done >= 1; };
  for (snn_member &member : members)
    member.epoch_losses = nullptr;
  must(fit());
  EXPECT_GT(models[0].progress().steps, 0);
  EXPECT_TRUE(models[0].step(inputs[0]));
}

TEST_P(EnsembleTest, RefusesBadArgumentsBeforeItTrainsAny) {
  members[2].input_count = 1;
  EXPECT_THAT(fit(), FailsWith(SNN_BAD_ARGUMENT, "member 2: input 'y' is missing"));
  members[2] = members[1];
  EXPECT_THAT(fit(), FailsWith(SNN_BAD_ARGUMENT, "members 1 and 2 are the same model"));
  members[2].model = nullptr;
  EXPECT_THAT(fit(), FailsWith(SNN_BAD_ARGUMENT, "member 2: argument 'model' is NULL"));
  EXPECT_THAT(fitEnsemble(std::span(members).first(0), options).error().message,
              HasSubstr("1 to 65535 members"));
  EXPECT_EQ(models[0].progress().steps, 0);
  EXPECT_TRUE(models[0].step(inputs[0]));
}

INSTANTIATE_TEST_SUITE_P(
    Places, EnsembleTest,
    testing::Values(Placing{"Lanes", BUILT_INPUTS "classifier.so", 4, 29, SNN_PLACE_LANE},
                    Placing{"Alone", BUILT_INPUTS "classifier.so", 40, 5, SNN_PLACE_ALONE},
                    Placing{"Blocks", BUILT_INPUTS "classifier-sm_90.so", 16, 4, SNN_PLACE_BLOCK}),
    [](const auto &info) { return info.param.name; });

} // namespace
} // namespace smallnn
