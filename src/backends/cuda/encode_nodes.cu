// encode_nodes and fingerprint: one pass over a graph's rows, with a team to a row.
#include "backends/cuda/rows.cuh"

namespace nearmost::cuda {
namespace {

constexpr int kThreads = 256;
constexpr int kTeams = kThreads / kTeamLanes;

template <class T>
__global__ void __launch_bounds__(kThreads) encode_node_rows(const NodeCodes codes, Side rows) {
  const int64_t row = int64_t{blockIdx.x} * kTeams + team_in_block();
  if (row >= rows.rows.count) return;
  const double weight = rows.terms_of(row).weight;
  bool is_doubtful = weight == 0;
  for_each_quad(rows.rows.row<T>(row), rows.rows.width, [&](int64_t column, const Quad<T>& quad) {
    Quad<int8_t> code;
#pragma unroll
    for (int i = 0; i < kQuad; ++i) {
      const float level = codes.level_of(value_of(quad.values[i]), weight, column + i);
      code.values[i] = NodeCodes::code_of(level);
      is_doubtful |= NodeCodes::is_clipped(level);
    }
    *reinterpret_cast<Quad<int8_t>*>(codes.codes + row * codes.bytes() + column) = code;
  });
  is_doubtful = __any_sync(team_mask(), is_doubtful) != 0;
  if (team_lane() == 0) codes.doubtful[row] = is_doubtful;
}

template <class T>
__global__ void __launch_bounds__(kThreads)
    fingerprint_rows(const Matrix rows, bool by_direction, uint64_t* prints) {
  const int64_t row = int64_t{blockIdx.x} * kTeams + team_in_block();
  if (row >= rows.count) return;
  double peak = 0;
  for (int64_t column = team_lane(); by_direction && column < rows.width; column += kTeamLanes)
    peak = fmax(peak, fabs(static_cast<double>(value_of(rows.row<T>(row)[column]))));
  peak = Crew(kTeamLanes).most(peak);
  uint64_t print = 0;
  for_each_quad(rows.row<T>(row), rows.width, [&](int64_t column, const Quad<T>& quad) {
#pragma unroll
    for (int i = 0; i < kQuad; ++i) {
      const double value = value_of(quad.values[i]);
      print += fingerprint_part(peak > 0 ? value / peak : value, column + i);
    }
  });
  print = team_sum(print);
  if (team_lane() == 0) prints[row] = print;
}

}  // namespace

void CudaQueue::encode_nodes(const NodeCodes& codes, const Side& rows) {
  with_stored_type(rows.rows.dtype, [&](auto element) {
    launch("encode_nodes", encode_node_rows<decltype(element)>,
           {blocks_for(rows.rows.count, kTeams), kThreads}, codes, rows);
  });
}

void CudaQueue::fingerprint(const Matrix& rows, bool by_direction, uint64_t* prints) {
  with_stored_type(rows.dtype, [&](auto element) {
    launch("fingerprint", fingerprint_rows<decltype(element)>,
           {blocks_for(rows.count, kTeams), kThreads}, rows, by_direction, prints);
  });
}

}  // namespace nearmost::cuda
