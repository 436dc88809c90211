#include <set>

#include "support/devices.h"

namespace tindra {
namespace {

class MapDraws : public testing::OnEveryDevice {};

TEST_P(MapDraws, GivesEachDrawItsResultsAndItsOwnKey) {
  const mcmc::Fit fit = mcmc::sample(
      [](const mcmc::NamedArrays& p) { return -sum(square(p.at("x"))); }, {{"x", mcmc::real({2})}},
      {.chains = 2, .warmup = 10, .draws = 5, .reporting = {.warn = false}});
  const auto f = [](const mcmc::NamedArrays& draw, const Array& key) {
    return mcmc::NamedArrays{{"gap", take(draw.at("x"), asarray(0)) - max(draw.at("x"))},
                             {"noise", random::uniform(key, {})}};
  };
  const mcmc::NamedArrays found = mcmc::map_draws(f, fit, {.batch_size = 4});
  const auto x = fit.draws().at("x").to_vector<double>(),
             gaps = found.at("gap").to_vector<double>();
  ASSERT_EQ(found.at("gap").shape(), (Shape{2, 5}));
  for (std::size_t i = 0; i < gaps.size(); ++i)
    EXPECT_EQ(gaps[i], x[2 * i] - std::max(x[2 * i], x[2 * i + 1]));
  const auto noise = found.at("noise").to_vector<double>();
  EXPECT_EQ(std::set(noise.begin(), noise.end()).size(), 10);
  EXPECT_EQ(mcmc::map_draws(f, fit.draws()).at("noise").to_vector<double>(), noise);
}

TEST_P(MapDraws, RefusesDrawsThatDoNotMatch) {
  const auto same = [](const mcmc::NamedArrays& draw, const Array& /*key*/) { return draw; };
  EXPECT_THROW(mcmc::map_draws(same, mcmc::NamedArrays{}), ValueError);
  EXPECT_THROW(mcmc::map_draws(same, {{"a", zeros({3})}}), ValueError);
  EXPECT_THROW(mcmc::map_draws(same, {{"a", zeros({2, 3})}, {"b", zeros({2, 4})}}), ValueError);
}

TINDRA_ON_EVERY_DEVICE(MapDraws);

}  // namespace
}  // namespace tindra
