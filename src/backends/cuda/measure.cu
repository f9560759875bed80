// measure: the canonical distances of a batch's chosen rows.
#include <algorithm>

#include "backends/cuda/pair.cuh"

namespace nearmost::cuda {
namespace {

constexpr int kMostThreads = 128;

__device__ bool is_excluded(const Exclusions& exclusions, int64_t query, int64_t id) {
  bool is_listed = exclusions.is_own(query, id);
  if (exclusions.ids.width == 0) return is_listed;
  if (exclusions.ids.width > Exclusions::kWidestUnsorted)
    return is_listed || exclusions.is_among_sorted(query, id);
  const auto* ids = exclusions.ids.row<int64_t>(query);
  for (int64_t i = team_lane(); i < exclusions.ids.width; i += kTeamLanes)
    is_listed |= ids[i] == id;
  return __any_sync(team_mask(), is_listed) != 0;
}

/// A team measures a pair. Blocks along x take different queries, and along y share one's rows.
template <Metric Kind, class T>
__global__ void __launch_bounds__(kMostThreads, 8)
    measure_rows(SegmentView segment, Batch batch, RowChoice rows) {
  const int64_t query = item_number();
  if (query >= batch.queries.count || (rows.chosen && batch.chosen.counts[query] == 0)) return;
  const int64_t number = batch.queries[query];
  const Selection run = rows.run_of(query, number);
  const int64_t count = rows.chosen ? batch.chosen.counts[query] : run.count;
  const int64_t width = segment.rows.width;
  const double* query_values = batch.values + query * batch.padded_width;
  const Neighbor worst = batch.worst(query);
  if (blockIdx.y == 0 && threadIdx.x == 0 && count > 0) add_to(batch.status->rows_measured, count);
  int skipped = 0;

  const int teams = blockDim.x / kTeamLanes;
  const bool is_sparse = rows.chosen && gridDim.y > 1;
  if (team_in_block() == 0 && blockIdx.y * teams < count) team_prefetch(query_values, width);
  for (int64_t i = blockIdx.y * teams + team_in_block(); i < count; i += gridDim.y * teams) {
    const int64_t row = rows.chosen ? batch.chosen.of(query)[i] : run[i];
    if (!batch.filter.admits(number, segment.first_row + row)) {
      ++skipped;
      continue;
    }
    const int64_t id = segment.id_of(row);
    const T* row_values = segment.rows.row<T>(row);
    if (is_sparse) team_prefetch(row_values, width);
    const Sums sums = sum_pair<Kind>(
        [&](int64_t column) { return load_padded(query_values, column); }, row_values, width);
    const double distance =
        distance_of(batch.formula, sums, batch.float64_result, query_values, row_values, width);
    const Neighbor neighbor{key_of(distance, batch.float64_result), static_cast<uint64_t>(id)};
    if (distance != distance) {
      if (team_lane() == 0) lower_to(batch.status->first_bad_row, segment.first_row + row);
    } else if (neighbor < worst && !is_excluded(batch.exclusions, number, id) && team_lane() == 0) {
      append(batch.found, query, neighbor);
    }
  }
  if (skipped > 0 && team_lane() == 0) add_to(batch.status->rows_measured, -int64_t{skipped});
}

}  // namespace

void CudaQueue::measure(const SegmentView& segment, const Batch& batch, RowChoice rows) {
  // Enough blocks to fill the chip several times over, so that the last ones matter little.
  constexpr int64_t kBlocksPerMultiprocessor = 32;
  // The host does not know how many rows were chosen; it is seldom more than this many times k.
  constexpr int64_t kChosenPerNeighbor = 32;
  const int64_t usual = rows.chosen ? batch.needed() : rows.count;
  const int64_t most = rows.chosen ? kChosenPerNeighbor * usual : usual;
  // A warp to a query starts fewer blocks and ends more raggedly. Narrow queries stay in the cache.
  constexpr int64_t kWidestForWarp = 256;
  constexpr int64_t kManyQueries = 16384;
  const bool suits_warp =
      segment.rows.width <= kWidestForWarp && rows.chosen && batch.queries.count > kManyQueries;
  const int threads = threads_per_item(batch.queries.count,
                                       suits_warp ? usual / 4 : usual * kTeamLanes, kMostThreads);
  const int64_t shares =
      std::min(divide_up(gpu_.multiprocessors * kBlocksPerMultiprocessor, batch.queries.count),
               divide_up(most, threads / kTeamLanes));
  Launch shape = items_launch(batch.queries.count, threads);
  shape.blocks.y = blocks_for(shares, 1);
  with_stored_type(segment.rows.dtype, [&](auto element) {
    with_metric(batch.formula.metric, [&](auto kind) {
      launch("measure", measure_rows<kind.value, decltype(element)>, shape, segment, batch, rows);
    });
  });
}

}  // namespace nearmost::cuda
