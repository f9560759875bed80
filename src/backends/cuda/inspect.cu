// inspect: each row's terms, and the range of a matrix's values.
#include "backends/cuda/rows.cuh"

namespace nearmost::cuda {
namespace {

constexpr int kThreads = 256;
constexpr int kTeams = kThreads / kTeamLanes;

template <class T>
__global__ void __launch_bounds__(kThreads) inspect_rows(const Inspection inspection) {
  const int64_t row = int64_t{blockIdx.x} * kTeams + team_in_block();
  if (row >= inspection.rows.count) return;
  const T* values = inspection.rows.row<T>(row);
  RowFacts facts;
  for (int64_t first = 0; first < inspection.rows.width; first += kSumColumns) {
    RowFacts part;
    for_each_quad(values + first, min(inspection.rows.width - first, int64_t{kSumColumns}),
                  [&](int64_t column, const Quad<T>& quad) {
                    const Quad<double> centre = inspection.centre != nullptr
                                                    ? load_padded(inspection.centre, first + column)
                                                    : Quad<double>{};
#pragma unroll
                    for (int i = 0; i < kQuad; ++i)
                      part.add(value_of(quad.values[i]), centre.values[i]);
                  });
    facts.join(part);
  }
  const auto least = [](double value) {
    return team_reduce(value, [](double a, double b) { return fmin(a, b); });
  };
  facts = {team_sum(facts.squares), team_sum(facts.sum), least(facts.least), least(facts.smallest),
           -least(-facts.largest)};
  if (team_lane() != 0) return;
  inspection.record(row, values, facts, [](uint64_t& field, uint64_t value) {
    if (value < __ldcg(&field)) lower_to(field, value);  // most rows change nothing
  });
}

__global__ void count_row_bits(const Inspection inspection) {
  const int64_t row = int64_t{blockIdx.x} * kThreads + threadIdx.x;
  if (row < inspection.rows.count) inspection.record_bits(row);
}

}  // namespace

void CudaQueue::inspect(const Inspection& inspection) {
  const int64_t rows = inspection.rows.count;
  if (is_bit_metric(inspection.metric))
    return launch("inspect", count_row_bits, {blocks_for(rows, kThreads), kThreads}, inspection);
  with_stored_type(inspection.rows.dtype, [&](auto element) {
    launch("inspect", inspect_rows<decltype(element)>, {blocks_for(rows, kTeams), kThreads},
           inspection);
  });
}

}  // namespace nearmost::cuda
