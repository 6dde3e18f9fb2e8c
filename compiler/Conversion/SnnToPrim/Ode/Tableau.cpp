#include "compiler/Conversion/SnnToPrim/Ode/Tableau.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/StringSwitch.h"

namespace smallnn::snn::ode {

static Row weightedSum(std::initializer_list<std::pair<double, Row>> terms) {
  Row sum;
  for (const auto &[factor, row] : terms) {
    sum.resize(std::max(sum.size(), row.size()));
    for (auto [total, weight] : llvm::zip(sum, row))
      total += factor * weight;
  }
  return sum;
}

/// A method without an estimate of its error, which interpolates linearly.
static Tableau fixedStep(int order, Row nodes, std::vector<Row> stages, const Row &solution) {
  return {.order = order,
          .nodes = std::move(nodes),
          .stages = std::move(stages),
          .solution = solution,
          .dense = {solution}};
}

static Tableau euler() { return fixedStep(1, {0}, {{}}, {1}); }

static Tableau midpoint() { return fixedStep(2, {0, 0.5}, {{}, {0.5}}, {0, 1}); }

/// Kutta's 3/8 rule.
static Tableau rk4() {
  return fixedStep(4, {0, 1.0 / 3, 2.0 / 3, 1}, {{}, {1.0 / 3}, {-1.0 / 3, 1}, {1, -1, 1}},
                   {0.125, 0.375, 0.375, 0.125});
}

/// Dormand and Prince's method, with Shampine's error estimate and midpoint, as in torchdiffeq.
static Tableau dopri5() {
  Row end = {35.0 / 384, 0, 500.0 / 1113, 125.0 / 192, -2187.0 / 6784, 11.0 / 84};
  Row embedded = {1951.0 / 21600, 0,       22642.0 / 50085, 451.0 / 720, -12231.0 / 42400,
                  649.0 / 6300,   1.0 / 60};
  Row twiceMiddle = {6025192743.0 / 30085553152,     0,
                     51252292925.0 / 65400821598,    -2691868925.0 / 45128329728,
                     187940372067.0 / 1594534317056, -1776094331.0 / 19743644256,
                     11237099.0 / 235043384};
  Row firstSlope = {1};
  Row lastSlope = {0, 0, 0, 0, 0, 0, 1};
  return {.order = 5,
          .nodes = {0, 0.2, 0.3, 0.8, 8.0 / 9, 1, 1},
          .stages = {{},
                     {0.2},
                     {3.0 / 40, 9.0 / 40},
                     {44.0 / 45, -56.0 / 15, 32.0 / 9},
                     {19372.0 / 6561, -25360.0 / 2187, 64448.0 / 6561, -212.0 / 729},
                     {9017.0 / 3168, -355.0 / 33, 46732.0 / 5247, 49.0 / 176, -5103.0 / 18656},
                     end},
          .solution = end,
          .error = weightedSum({{1, end}, {-1, embedded}}),
          // The quartic through both ends and the middle, with the slopes at the ends.
          .dense = {firstSlope,
                    weightedSum({{-4, firstSlope}, {1, lastSlope}, {-5, end}, {8, twiceMiddle}}),
                    weightedSum({{5, firstSlope}, {-3, lastSlope}, {14, end}, {-16, twiceMiddle}}),
                    weightedSum({{-2, firstSlope}, {2, lastSlope}, {-8, end}, {8, twiceMiddle}})}};
}

/// Tsitouras's method of 2011.
static Tableau tsit5() {
  Row end = {0.09646076681806523, 0.01, 0.4798896504144996, 1.379008574103742, -3.290069515436081,
             2.324710524099774};
  return {
      .order = 5,
      .nodes = {0, 0.161, 0.327, 0.9, 0.9800255409045097, 1, 1},
      .stages = {{},
                 {0.161},
                 {-0.008480655492356989, 0.335480655492357},
                 {2.8971530571054935, -6.359448489975075, 4.3622954328695815},
                 {5.325864828439257, -11.748883564062828, 7.4955393428898365, -0.09249506636175525},
                 {5.86145544294642, -12.92096931784711, 8.159367898576159, -0.071584973281401,
                  -0.028269050394068383},
                 end},
      .solution = end,
      .error = {-0.001780011052225777, -0.0008164344596567469, 0.007880878010261995,
                -0.1447110071732629, 0.5823571654525552, -0.45808210592918697, 1.0 / 66},
      .dense = {{1},
                {-2.763706197274826, 0.1317, 3.9302962368947516, -12.411077166933676,
                 37.50931341651104, -27.896526289197286, 1.5},
                {2.9132554618219126, -0.2234, -5.941033872131505, 30.33818863028232,
                 -88.1789048947664, 65.09189467479366, -4},
                {-1.0530884977290216, 0.1017, 2.490627285651253, -16.548102889244902,
                 47.37952196281928, -34.87065786149661, 2.5}}};
}

/// Hairer and Wanner's Rodas: L-stable and stiffly accurate, with dense output of order 3.
static Tableau rodas4() {
  Row fifth = {1.221224509226641, 6.019134481288629, 12.53708332932087, -0.687886036105895};
  Row sixth = weightedSum({{1, fifth}, {1, {0, 0, 0, 0, 1}}});
  Row error = {0, 0, 0, 0, 0, 1};
  Row end = weightedSum({{1, sixth}, {1, error}});
  // The solution leaves the chord by `s (1 - s) (bulge + s skew)`.
  Row bulge = {10.12623508344586, -7.487995877610167, -34.80091861555747, -7.992771707568823,
               1.025137723295662};
  Row skew = {-0.6762803392801253, 6.087714651680015, 16.43084320892478, 24.76722511418386,
              -6.594389125716872};
  return {
      .order = 4,
      .nodes = {0, 0.386, 0.21, 0.63, 1, 1},
      .stages = {{},
                 {1.544},
                 {0.9466785280815826, 0.2557011698983284},
                 {3.314825187068521, 2.896124015972201, 0.9986419139977817},
                 fifth,
                 sixth},
      .solution = end,
      .error = error,
      .dense = {weightedSum({{1, end}, {1, bulge}}), weightedSum({{1, skew}, {-1, bulge}}),
                weightedSum({{-1, skew}})},
      .gamma = 0.25,
      .couplings = {{},
                    {-5.6688},
                    {-2.430093356833875, -0.2063599157091915},
                    {-0.1073529058151375, -9.594562251023355, -20.47028614809616},
                    {7.496443313967647, -10.24680431464352, -33.99990352819905, 11.7089089320616},
                    {8.083246795921522, -7.981132988064893, -31.52159432874371, 16.31930543123136,
                     -6.058818238834054}},
      .drifts = {0.25, -0.1043, 0.1035, -0.0362, 0, 0}};
}

Tableau tableauOf(llvm::StringRef method) {
  return llvm::StringSwitch<Tableau (*)()>(method)
      .Case("euler", euler)
      .Case("midpoint", midpoint)
      .Case("rk4", rk4)
      .Case("dopri5", dopri5)
      .Case("tsit5", tsit5)
      .Case("stiff", rodas4)
      .DefaultUnreachable("the op's verifier knows the methods")();
}

} // namespace smallnn::snn::ode
