// Chooses some of a population's rows at random.
#include "cluster/sampling.hpp"

#include <cmath>
#include <queue>

namespace nearmost {
namespace {

constexpr int64_t kCheckpointRows = 65536;

std::vector<int64_t> list_taken(Call& call, const std::vector<bool>& is_taken) {
  std::vector<int64_t> rows;
  for (int64_t row = 0; row < std::ssize(is_taken); ++row) {
    if (is_taken[row]) rows.push_back(row);
    if (row % kCheckpointRows == 0) call.advance(0);
  }
  return rows;
}

/// Each row waits a random time, at the rate of its weight, and the first to finish are taken.
std::vector<int64_t> choose_by_race(Call& call, std::span<const double> rates, int64_t count,
                                    Random random) {
  std::priority_queue<std::pair<double, int64_t>> leaders;
  std::vector<bool> is_taken(rates.size());
  for (int64_t row = 0; row < std::ssize(rates); ++row) {
    if (row % kCheckpointRows == 0) call.advance(0);
    const double time =
        rates[row] > 0 ? -std::log1p(-random.at(row).uniform()) / rates[row] : kInfinity;
    if (row >= count) {
      if (time >= leaders.top().first) continue;
      is_taken[leaders.top().second] = false;
      leaders.pop();
    }
    leaders.emplace(time, row);
    is_taken[row] = true;
  }
  return list_taken(call, is_taken);
}

}  // namespace

// Floyd's method, which draws only `count` numbers.
std::vector<int64_t> choose_evenly(Call& call, int64_t rows, int64_t count, Random random) {
  std::vector<bool> is_taken(rows);
  for (int64_t last = rows - count; last < rows; ++last) {
    const int64_t drawn = random.at(last).below(last + 1);
    is_taken[is_taken[drawn] ? last : drawn] = true;
    if (last % kCheckpointRows == 0) call.advance(0);
  }
  return list_taken(call, is_taken);
}

std::vector<int64_t> choose_rows(Call& call, Population& population, int64_t count, Random random,
                                 bool by_weight) {
  const Dataset& data = population.data();
  const Points& rows = data.rows;
  std::vector<double> rates = population.weights();
  for (double& rate : rates) rate = by_weight || rate == 0 ? rate * data.weights.scale : 1;
  std::vector<int64_t> chosen;
  for (int64_t problem = 0; problem < rows.problems; ++problem) {
    const int64_t first = rows.number(problem, 0);
    const Random own = random.at(data.first_problem + problem);
    const std::vector<int64_t> taken =
        rates.empty()
            ? choose_evenly(call, rows.count, count, own)
            : choose_by_race(call, std::span(rates).subspan(first, rows.count), count, own);
    for (const int64_t row : taken) chosen.push_back(first + row);
  }
  return chosen;
}

}  // namespace nearmost
