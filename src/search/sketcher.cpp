// Whether a segment is worth sketching, at what width, and when. Costs are in the int8 products of
// one column of one pair.
#include "search/sketcher.hpp"

#include <algorithm>
#include <array>
#include <numeric>

#include "search/basis.hpp"
#include "search/searcher.hpp"
#include "search/sweep.hpp"

namespace nearmost {
namespace {

constexpr std::array<int64_t, 6> kWidths{64, 128, 192, 256, 384, 512};
constexpr int64_t kFewestRows = 8 * kBasisRows;
// A float32 product, beside the cost of measuring.
constexpr double kFloatCost = 1.0 / 24;
// Listing a survivor, round after round, costs as much as measuring this many more columns.
constexpr int64_t kListingColumns = 256;
// A sketch is made, and then used, if it leaves at most this share of a search's cost.
constexpr double kMostShare = 0.8;
// No sketch is this tight, so searches that even it would not speed up do not count.
constexpr double kLeastSurvivorsPerNeighbor = 2;
// Trying widths may come to nothing, and so waits until it is this small a share of the searches.
constexpr double kTrialShare = 1.0 / 6;

// Widths are tried with some of the rows as queries, against a few tiles.
constexpr int64_t kProbes = 64;
constexpr int64_t kProbeNeighbors = 10;
constexpr int64_t kFewestProbedTiles = 16;
constexpr int64_t kMostProbedTiles = 64;

int64_t widest_for(int64_t width) {
  return *std::ranges::find_last_if(kWidths, [&](int64_t each) {
            return 2 * each <= width;
          }).begin();
}

double sieving_cost(const Problem& problem, int64_t width, const Traits& traits) {
  return static_cast<double>((problem.queries + traits.memory_queries) * problem.rows) *
         static_cast<double>(width + kPairColumns);
}

double survivor_cost(const Problem& problem, const Traits& traits) {
  return traits.survivor_rows * static_cast<double>(problem.width + kListingColumns);
}

double projecting_cost(int64_t rows, int64_t from, int64_t to, const Traits& traits) {
  return static_cast<double>(rows * from * to) * traits.survivor_rows * kFloatCost;
}

/// Of the cost of a search on the whole codes.
double share_left(const Problem& problem, int64_t width, double survivors_per_neighbor,
                  const Traits& traits) {
  const double survivors =
      survivors_per_neighbor * static_cast<double>(problem.queries * problem.needed());
  return (sieving_cost(problem, width, traits) + survivors * survivor_cost(problem, traits) +
          projecting_cost(problem.queries, problem.width, width, traits)) /
         sieving_cost(problem, problem.width, traits);
}

double making_cost(const Problem& problem, const Traits& traits) {
  constexpr int64_t kPassesOverSample = 8;
  const int64_t widest = widest_for(problem.width);
  return projecting_cost(problem.rows, problem.width, widest, traits) +
         projecting_cost(kPassesOverSample * kBasisRows, problem.width, widest, traits) /
             kTrialShare;
}

struct Trial {
  int64_t width;
  double survivors_per_neighbor;
};

/// The batch holds each query's true neighbours.
Trial try_width(Call& call, const SegmentView& segment, const Batch& batch,
                const Matrix& directions) {
  const int64_t tiles = std::clamp(segment.tile_count / 32, kFewestProbedTiles, kMostProbedTiles);
  const int64_t probes = batch.queries.count;
  const OwnedSketch tried = make_sketch(call, segment, directions, tiles, Use::scratch);
  call.queue().fill(batch.survivors.counts, 0, probes * int64_t{sizeof(uint32_t)});
  call.queue().sketch_queries(segment.frame, tried.sketch, batch);
  call.queue().sieve(tried.sketch.in_place_of(segment), batch, {0, tiles});
  const std::vector<uint32_t> counts = call.download(batch.survivors.counts, probes);
  return {tried.sketch.width(), std::max(std::accumulate(counts.begin(), counts.end(), 0.0) *
                                             static_cast<double>(segment.tile_count) /
                                             static_cast<double>(tiles * probes * kProbeNeighbors),
                                         kLeastSurvivorsPerNeighbor)};
}

/// One that is kept must suit any later search, and one in scratch must repay itself in `problem`.
std::optional<OwnedSketch> best_sketch(Call& outer, const Segment& segment, const Problem& problem,
                                       Use use) {
  Call call(outer, outer.backend());
  const Traits& traits = call.traits();
  const SegmentView& view = segment.view;
  const Matrix& rows = view.rows;
  const Floats all = leading_directions(call, view, widest_for(rows.width) - kRestColumns);
  const auto directions = [&](int64_t width) { return all.rows().slice(0, width - kRestColumns); };

  const int64_t step = rows.count / kProbes;
  const ExactSearch probes{.queries = rows.slice(step / 3, kProbes, step),
                           .formula = segment.formula,
                           .float64_result = rows.dtype == DType::float64,
                           .report = {.columns = kProbeNeighbors},
                           .only = Selection{0, kProbes}};
  const Segments alone{segment};
  const Sweeper sweeper(call, probes, alone);
  Searcher searcher(call, probes, rows.count);
  const auto share = [&](const Trial& trial, int64_t queries) {
    const auto& [width, survivors] = trial;
    if (use == Use::kept) return share_left(searcher.problem(queries), width, survivors, traits);
    return share_left(problem, width, survivors, traits) +
           projecting_cost(rows.count, rows.width, width, traits) /
               sieving_cost(problem, rows.width, traits);
  };
  // The width suits searches that memory and arithmetic limit alike.
  std::optional<Trial> best;
  const auto try_widths = [&](const Plan& plan, const Batch& batch) {
    sweeper.sweep(plan, batch, alone, std::nullopt);
    for (const int64_t width : kWidths) {
      const double to_beat = best ? share(*best, traits.memory_queries) : kInfinity;
      if (2 * width > rows.width || share({width, 0}, traits.memory_queries) > to_beat) break;
      const Trial trial = try_width(call, view, batch, directions(width));
      if (share(trial, traits.memory_queries) < to_beat) best = trial;
    }
  };
  searcher.run(Path::sieve, *probes.only, try_widths);
  if (!best || share(*best, 1) > kMostShare) return std::nullopt;
  OwnedSketch made = make_sketch(outer, view, directions(best->width), view.tile_count, use);
  made.survivors_per_neighbor = best->survivors_per_neighbor;
  return made;
}

}  // namespace

OwnedSketch make_sketch(Call& call, const SegmentView& segment, const Matrix& directions,
                        int64_t tiles, Use use) {
  OwnedSketch made;
  const auto add = [&]<class T>(T*& array, int64_t count) {
    made.bytes += count * int64_t{sizeof(T)};
    array = call.allocate<T>(count, use, made.owners);
  };
  const Floats columns = basis_from(call, directions);
  Sketch& sketch = made.sketch;
  float* basis = nullptr;
  add(basis, std::ssize(columns.values));
  std::ranges::copy(columns.values, basis);
  sketch.basis = columns.columns();
  sketch.basis.data = basis;
  add(sketch.codes, tiles * kTileRows * call.traits().code_bytes(sketch.width()));
  add(sketch.slots, tiles * kTileRows);
  add(sketch.tiles, tiles);
  call.queue().sketch(segment, sketch, {0, tiles});
  return made;
}

int64_t most_survivors(const Problem& problem, const Traits& traits) {
  return static_cast<int64_t>(sieving_cost(problem, problem.width, traits) /
                              static_cast<double>(problem.queries) /
                              survivor_cost(problem, traits));
}

std::shared_ptr<Sketcher> Sketcher::of(const Call& call, const Matrix& rows, Use use) {
  const bool is_possible = call.traits().survivor_rows > 0 && rows.count >= kFewestRows &&
                           rows.width >= 2 * kWidths[0] && rows.width <= kWidestFloat32;
  return is_possible ? std::make_shared<Sketcher>(use) : nullptr;
}

std::shared_ptr<const OwnedSketch> Sketcher::for_search(Call& call, const Segment& segment,
                                                        const Problem& problem) {
  const Traits& traits = call.traits();
  if (segment.view.rows.is_afar) return nullptr;
  auto made = made_.peek();
  if (!made) {
    // Under a limit, the memory is better left to rows that may yet be added.
    if (call.backend().pool().limit() ||
        share_left(problem, kWidths[0], kLeastSurvivorsPerNeighbor, traits) > kMostShare)
      return nullptr;
    const double price = making_cost(problem, traits);
    spent_ += sieving_cost(problem, problem.width, traits);
    // One thread takes the count, and the others search on without waiting.
    if (spent_ < price || spent_.exchange(0) < price ||
        !call.fits(problem.rows * code_bytes(call, problem.width)))
      return nullptr;
    made = made_.get(call, [&] { return best_sketch(call, segment, problem, use_); });
  }
  const std::optional<OwnedSketch>& found = *made;
  if (resting_ > 0) {
    --resting_;
    return nullptr;
  }
  if (!found || share_left(problem, found->sketch.width(), found->survivors_per_neighbor, traits) >
                    kMostShare)
    return nullptr;
  return {made, &*found};
}

void Sketcher::note_outcome(bool did_most_fail) {
  constexpr int kMostDoublings = 6;
  if (!did_most_fail) return failures_.store(0);
  resting_ = (1 << std::min(failures_++, kMostDoublings)) - 1;
}

int64_t Sketcher::bytes() const {
  const auto made = made_.peek();
  return made && *made ? (*made)->bytes : 0;
}

}  // namespace nearmost
