// Where centres start, and where those of empty clusters start again.
#include "cluster/seeding.hpp"

#include <algorithm>

#include "cluster/sampling.hpp"

namespace nearmost {
namespace {

/// Lowers each row's cost to that of its nearest pick. A problem with none takes its first again.
void meet_picks(Call& call, Population& population, const Picks& picks, const Picks& all,
                bool is_first) {
  std::vector<int32_t> live;
  for (const auto& numbers : picks)
    live.push_back(std::max(static_cast<int32_t>(numbers.size()), 1));
  const int64_t most = *std::ranges::max_element(live);
  std::vector<int64_t> sources(picks.size() * most, -1);
  for (std::size_t problem = 0; problem < picks.size(); ++problem) {
    sources[problem * most] = all[problem].front();
    std::ranges::copy(picks[problem], &sources[problem * most]);
  }
  Centres centres(call, population.data(), most);
  population.copy_rows(centres, sources);
  if (picks.size() > 1) centres.set_live(call, live);
  most == 1 ? population.label_all_zero() : population.label_all(centres);
  population.price(centres, {.keeps_lesser = !is_first});
}

}  // namespace

void seed_greedily(Call& call, Population& population, Centres& centres, Random random) {
  const Dataset& data = population.data();
  const int64_t problems = data.rows.problems;
  const int64_t k = centres.count();
  population.weigh(Weighing::usual);
  Picks all(problems);
  std::vector<int32_t> wanted(problems, 1);
  for (int round = 0;; ++round) {
    const Picks picks =
        population.pick(wanted, round == 0 ? PoolPlan{kPoolStep, 1} : plan_pool(data.rows.count, k),
                        random.at(round));
    for (int64_t problem = 0; problem < problems; ++problem) {
      std::vector<int64_t>& numbers = all[problem];
      numbers.insert(numbers.end(), picks[problem].begin(), picks[problem].end());
      if (numbers.empty()) numbers.push_back(data.rows.number(problem, 0));
      wanted[problem] = picks[problem].empty() ? 0 : static_cast<int32_t>(k - std::ssize(numbers));
    }
    if (std::ranges::count(wanted, 0) == problems) break;
    meet_picks(call, population, picks, all, round == 0);
    call.advance(0);
  }
  std::vector<int64_t> sources;
  std::vector<int32_t> live;
  for (const auto& numbers : all) {
    sources.insert(sources.end(), numbers.begin(), numbers.end());
    sources.insert(sources.end(), k - numbers.size(), numbers.front());
    live.push_back(static_cast<int32_t>(numbers.size()));
  }
  population.copy_rows(centres, sources);
  // The spares would tie with the first for every one of its rows, and lose.
  if (std::ranges::count(live, k) < problems) centres.set_live(call, live);
}

void seed_at_random(Call& call, Population& population, Centres& centres, Random random) {
  population.copy_rows(centres, choose_rows(call, population, centres.count(), random, true));
}

Reseeder::Reseeder(Call& call, Population& population, Random random)
    : call_(call),
      population_(population),
      random_(random),
      last_totals_(population.data().rows.problems, kInfinity) {}

std::vector<bool> Reseeder::reseed(const std::vector<Census>& census, const float* shifts,
                                   Centres& centres) {
  const Dataset& data = population_.data();
  const int64_t problems = data.rows.problems;
  std::vector<bool> is_reseeded(problems);
  if (std::ranges::all_of(census, [](const Census& one) { return one.empty == 0; }))
    return is_reseeded;

  const std::vector<double> totals =
      population_.price(centres, {.forgives_rounding = data.is_weighted});
  std::vector<int32_t> wanted(problems);
  for (int64_t problem = 0; problem < problems; ++problem) {
    if (census[problem].empty == 0 || totals[problem] >= last_totals_[problem]) continue;
    wanted[problem] = static_cast<int32_t>(census[problem].empty);
    last_totals_[problem] = totals[problem];
  }
  random_ = random_.at(0);
  const Picks picks =
      population_.pick(wanted, plan_pool(data.rows.count, centres.count()), random_.at(1));

  const std::vector<float> moves = call_.download(shifts, problems * centres.count());
  std::vector<int64_t> sources(moves.size(), -1);
  for (int64_t problem = 0; problem < problems; ++problem) {
    int64_t centre = centres.points().number(problem, 0);
    for (const int64_t row : picks[problem]) {
      while (moves[centre] != kEmptyShift) ++centre;
      sources[centre++] = row;
    }
    is_reseeded[problem] = !picks[problem].empty();
  }
  if (std::ranges::contains(is_reseeded, true)) population_.copy_rows(centres, sources);
  return is_reseeded;
}

}  // namespace nearmost
