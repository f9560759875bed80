// How a search will run: pure functions of its shapes and of the device's model.
#include "search/plan.hpp"

#include <algorithm>
#include <cmath>

#include "core/message.hpp"
#include "nearmost/error.hpp"
#include "ops/route.hpp"

namespace nearmost {
namespace {

// Costs, in the time that measuring takes for one column of one pair.
constexpr double kSurvivorCost = 32;  // of listing a survivor
constexpr double kRankingCost = 128;  // of ranking a measured row
constexpr double kSieveSpeedUp = 32;  // of an int8 product over measuring

constexpr int64_t kEntryBytes = sizeof(Survivor) + sizeof(uint32_t) + sizeof(Neighbor);

// Slower growth lists fewer rows in all, and faster growth takes fewer rounds.
constexpr int64_t kSlowestGrowth = 4;
constexpr int64_t kFastestGrowth = 48;
// One query's list is ranked by one block of a GPU, however idle the others are.
constexpr int64_t kLongestUsualList = 16384;
// Room for this many survivors for each true neighbour, and for a few whole tiles more.
constexpr int64_t kSurvivorsPerNeighbor = 8;
constexpr int64_t kSpareSurvivors = 8 * int64_t{kTileRows};
// Once more than one row in this many survives, the direct path is the quicker.
constexpr int64_t kRowsPerSurvivor = 32;
// Merging a round into the k best may take rows * k steps. With k in the millions that is what
// limits a round, and the time before the caller can stop.
constexpr int64_t kMostMergeSteps = int64_t{1} << 39;
constexpr double kMergeStepSeconds = 2.5e-13;

// How much slower than a float32 tile each path is.
double slowdown_of(Path path) {
  return path == Path::sieve ? 1.0 / 32 : (path == Path::direct ? 1 : 16);
}

bool sieve_pays(const Problem& problem, const Traits& traits, bool must_encode) {
  constexpr double kMeasuredPerNeighbor = 1.5;
  constexpr double kListedPerNeighbor = 8;
  constexpr double kEncodingSetUps = 8;
  constexpr double kQueryPairs = 12;  // encoding a query costs as much as measuring this many
  const auto rows = static_cast<double>(problem.rows);
  const auto needed = static_cast<double>(problem.needed());
  const auto pair = static_cast<double>(problem.width + kPairColumns);
  const double listed = std::min(rows, 2 * kTileRows + kListedPerNeighbor * needed);
  const double sieving = (rows / kSieveSpeedUp + kQueryPairs) * pair + listed * kSurvivorCost +
                         needed * (kMeasuredPerNeighbor * pair + kRankingCost);
  const double measuring_all =
      rows * pair + std::min(rows, kListedPerNeighbor * needed) * kRankingCost;
  // Without the sieve, rounds merge long lists, each on one block however few the queries are.
  const double merging = std::min(needed, rows / 16) * static_cast<double>(traits.round_cost);
  const double encoding = must_encode ? static_cast<double>(traits.encode_cost) * rows * pair : 0;
  const double set_up = static_cast<double>(traits.small_job) * (must_encode ? kEncodingSetUps : 1);
  return static_cast<double>(problem.queries) * (measuring_all - sieving) + merging >
         encoding + set_up;
}

/// Besides its lists.
int64_t bytes_per_query(const Problem& problem) {
  constexpr int64_t kBytesPerColumn = sizeof(double) + sizeof(float);
  constexpr int64_t kTermsAndCounts = 64;
  return round_up(problem.width, kColumnPadding) * kBytesPerColumn +
         problem.k * int64_t{sizeof(Neighbor)} + kTermsAndCounts;
}

}  // namespace

bool tree_pays(const Problem& problem, const Traits& traits) {
  // A descent reads about kLeastRows * kGrowth^width rows' worth.
  constexpr double kLeastRows = 6;
  constexpr double kGrowth = 3;
  // In the time that the sieve takes for one pair.
  constexpr double kBuildingRow = 500;
  constexpr double kSievingQuery = 12'000;
  const auto rows = static_cast<double>(problem.rows);
  return is_euclidean(problem.metric) && problem.width <= traits.widest_tree &&
         rows >= kLeastRows * std::pow(kGrowth, problem.width) &&
         static_cast<double>(problem.queries) * (rows + kSievingQuery) > kBuildingRow * rows;
}

Path choose_path(Path asked, const Problem& problem, const Traits& traits, bool must_encode) {
  if (!is_product_metric(problem.metric)) {
    if (asked == Path::sieve) {
      throw ValueError(message("path is 'sieve', which cannot bound ", name_of(problem.metric),
                               "; use auto, direct or exhaustive"));
    }
    if (asked != Path::automatic) return asked;
    return path_without_sieve(problem, traits);
  }
  if (problem.width > kWidestEncoded) return Path::exhaustive;
  if (asked != Path::automatic) return asked;
  Problem repaid = problem;
  if (!must_encode) repaid.queries = kCountless;
  if (tree_pays(repaid, traits)) return Path::sieve;
  if (!sieve_pays(problem, traits, must_encode)) return Path::exhaustive;
  // The sieve lists all of its first tile, which costs more than that tile's float32 sums.
  const bool is_one_tile =
      problem.rows <= kTileRows && problem.needed() <= traits.self_limited_neighbors;
  return is_one_tile ? Path::direct : Path::sieve;
}

Path path_without_sieve(const Problem& problem, const Traits& traits) {
  return suits_pairs(problem.metric, problem.queries, problem.width, traits) ? Path::exhaustive
                                                                             : Path::direct;
}

Plan plan_for(Path path, const Problem& problem, const Traits& traits) {
  // Against few rows a batch is over so soon that its fixed costs would show. Few cores have low
  // ones, and gain more from lists that stay in their caches.
  const int64_t enlargement = std::clamp<int64_t>(
      std::min(traits.batch_queries / (problem.rows + 1), traits.walkers / 2), 1, 8);
  const int64_t most_queries =
      std::clamp<int64_t>(problem.queries, 1, traits.batch_queries * enlargement);
  const int64_t needed = std::min(problem.needed(), std::max<int64_t>(problem.rows, 1));
  const int64_t growth =
      std::min(kSlowestGrowth + traits.round_cost / (most_queries * needed),
               std::clamp(kLongestUsualList / needed, kSlowestGrowth, kFastestGrowth));
  const int64_t least_first =
      path == Path::exhaustive
          ? growth * growth / 3
          : std::max(16 * growth, std::clamp<int64_t>(problem.rows / 16, kTileRows, 2 * kTileRows));
  const int64_t first_round = std::max(2 * needed, least_first);

  // The sieve's lists must hold what it usually passes, and the others' a whole round.
  const int64_t slots = round_up(std::max<int64_t>(problem.rows, 1), kTileRows);
  const int64_t affordable =
      (traits.scratch_bytes / most_queries - bytes_per_query(problem)) / kEntryBytes;
  const int64_t least = std::max(4 * round_up(first_round, kTileRows),
                                 kSurvivorsPerNeighbor * growth * needed + kSpareSurvivors);
  const int64_t wanted =
      path == Path::sieve
          ? std::min(std::max(least, std::min(affordable, slots / kRowsPerSurvivor)), 4 * slots)
          : std::min(std::max(std::min(affordable, kMostMergeSteps / problem.k), kSpareSurvivors),
                     slots);
  const int64_t capacity =
      std::min(wanted, std::max(traits.scratch_bytes / kEntryBytes / 2, kSpareSurvivors)) /
      kTileRows * kTileRows;

  const int64_t fitting = std::clamp<int64_t>(
      traits.scratch_bytes / (bytes_per_query(problem) + capacity * kEntryBytes), 1, most_queries);
  const int64_t batches = std::max<int64_t>(divide_up(problem.queries, fitting), 1);
  const int64_t batch_queries = std::clamp<int64_t>(
      round_up(divide_up(problem.queries, batches), traits.query_padding), 1, fitting);
  const double pair_seconds =
      seconds_per_pair(problem.metric, problem.width, traits) * slowdown_of(path) +
      (path == Path::sieve ? 0
                           : kMergeStepSeconds * static_cast<double>(problem.k) /
                                 static_cast<double>(batch_queries));
  return {path, batch_queries, capacity, first_round, growth, pair_seconds};
}

Plan plan_for_lists(bool on_codes, const Problem& problem, int64_t capacity, int64_t most_queries,
                    const Traits& traits) {
  const int64_t fitting =
      traits.scratch_bytes / (bytes_per_query(problem) + capacity * kEntryBytes);
  const int64_t batch_queries =
      std::min({problem.queries, most_queries, fitting, traits.batch_queries});
  return {on_codes ? Path::sieve : Path::direct,
          std::max<int64_t>(batch_queries, 1),
          capacity,
          0,
          0,
          0};
}

Plan plan_for_lists_and_rows(bool on_codes, const Problem& problem, int64_t capacity,
                             int64_t most_queries, const Traits& traits) {
  Plan plan = plan_for(on_codes ? Path::sieve : Path::direct, problem, traits);
  plan.capacity = std::max(plan.capacity, round_up(capacity, kTileRows));
  plan.batch_queries =
      plan_for_lists(on_codes, problem, plan.capacity, most_queries, traits).batch_queries;
  return plan;
}

Plan hastened(Plan plan, int64_t needed) {
  plan.first_round = std::max(plan.first_round, plan.capacity / 2);
  plan.growth = std::max(
      plan.growth, std::min(plan.capacity / (kSurvivorsPerNeighbor * needed), kFastestGrowth));
  return plan;
}

double measuring_seconds(Metric metric, int64_t width, const Traits& traits) {
  // A row has four times the bytes of its code, and some rows are read for several queries.
  constexpr double kCodesPerRow = 2.4;
  return static_cast<double>(width + kPairColumns) * std::max(search_cost(metric) / 8, 1.0) *
         kCodesPerRow * static_cast<double>(traits.memory_queries) / traits.sieve_rate;
}

double exact_seconds(const Problem& problem, const Traits& traits) {
  // Each neighbour is listed and measured several times, which takes as long as sieving this many
  // rows.
  constexpr int64_t kRowsPerNeighbor = 500;
  const double pairs = static_cast<double>(problem.queries) *
                           static_cast<double>(problem.rows + kRowsPerNeighbor * problem.needed()) +
                       static_cast<double>(traits.memory_queries * problem.rows);
  const auto width = static_cast<double>(problem.width);
  if (is_product_metric(problem.metric)) return pairs * width / traits.sieve_rate;
  // The further a device's int8 products outrun its memory, the further they outrun its tiles too.
  const double slowdown =
      search_cost(problem.metric) + static_cast<double>(traits.memory_queries) / 4;
  return pairs * (width + kPairColumns) * slowdown / traits.sieve_rate;
}

std::vector<int64_t> round_ends(const Plan& plan, int64_t units, int64_t unit_rows) {
  const auto first = static_cast<double>(std::min(divide_up(plan.first_round, unit_rows), units));
  const double span = static_cast<double>(units) / first;
  const auto later_rounds = static_cast<int>(std::ceil(std::log(span) / std::log(plan.growth)));
  const int64_t longest = plan.path == Path::sieve ? units : plan.capacity / unit_rows;

  std::vector<int64_t> ends;
  int64_t reached = 0;
  for (int round = 0; round <= later_rounds; ++round) {
    const int64_t end =
        round == later_rounds
            ? units
            : std::llround(first * std::pow(span, static_cast<double>(round) / later_rounds));
    while (reached < end) {
      reached = std::min(end, reached + longest);
      ends.push_back(reached);
    }
  }
  return ends;
}

}  // namespace nearmost
