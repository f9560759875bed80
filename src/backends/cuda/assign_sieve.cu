// assign, on the sieve's path: gathers listed rows, finds their leads, and settles them.
#include <algorithm>

#include "backends/cuda/contest.cuh"
#include "backends/cuda/leads.cuh"

namespace nearmost::cuda {
namespace {

constexpr int kThreads = kTileRows;

__global__ void __launch_bounds__(kThreads)
    gather_codes(const __grid_constant__ LeadsJob job, int8_t* gathered) {
  const Assignment& assignment = job.assignment;
  const StintBlocks blocks{job.stint, kThreads};
  const int64_t problem = blocks.problem();
  const int64_t position = blocks.first() + threadIdx.x;
  if (position >= assignment.end_of(job.stint, problem)) return;
  const int steps = steps_of(assignment.rows.values.width);
  const int64_t place = assignment.rows.place(problem, assignment.row_at(problem, position));
  const auto* from =
      reinterpret_cast<const int4*>(tile_codes(assignment.rows.codes, place / kTileRows, steps) +
                                    code_offset(place % kTileRows, 0));
  auto* to =
      reinterpret_cast<int4*>(tile_codes(gathered, job.first_line(blocks) / kTileRows, steps) +
                              code_offset(threadIdx.x, 0));
#pragma unroll 8
  for (int chunk = 0; chunk < steps * (kStepBytes / kChunkBytes); ++chunk)
    to[chunk * kTileRows] = __ldg(from + chunk * kTileRows);
}

/// A row that its scores leave open.
struct OpenRow {
  uint32_t row;
  uint16_t line;  ///< in the block
  uint16_t first_lead;
};

/// Each thread judges a row by its scores, and then teams measure the rows that are left open.
template <Metric Kind, class T>
__global__ void __launch_bounds__(kThreads, 6) settle_leads(const __grid_constant__ LeadsJob job) {
  __shared__ OpenRow open_rows[kThreads];
  __shared__ int open_count;
  const Assignment& assignment = job.assignment;
  const Points& rows = assignment.rows;
  const StintBlocks blocks{job.stint, kThreads};
  const int64_t problem = blocks.problem();
  const unsigned first_line = job.first_line(blocks);
  if (threadIdx.x == 0) open_count = 0;
  __syncthreads();

  if (const int64_t position = blocks.first() + threadIdx.x;
      position < assignment.end_of(job.stint, problem)) {
    const int64_t row = assignment.row_at(problem, position);
    int first = 0;
    const Verdict verdict =
        judge(job.field(first_line + threadIdx.x), rows.terms[rows.place(problem, row)],
              assignment.centres.terms + assignment.centres.place(problem, 0), first);
    assignment.record(rows.number(problem, row), verdict);
    if (!verdict.gaps.is_decided()) {
      open_rows[atomicAdd(&open_count, 1)] = {static_cast<uint32_t>(row),
                                              static_cast<uint16_t>(threadIdx.x),
                                              static_cast<uint16_t>(first)};
    }
  }
  __syncthreads();

  int measured = 0;
  for (int i = team_in_block(); i < open_count; i += kThreads / kTeamLanes) {
    const OpenRow open = open_rows[i];
    const T* values = rows.values.row<T>(rows.number(problem, open.row));
    team_prefetch(values, rows.values.width);
    Contest contest(rows.frames[problem], assignment.is_float64());
    const float unmeasured =
        measure_leads(job.field(first_line + open.line), open.first_lead,
                      rows.terms[rows.place(problem, open.row)], contest, [&](uint32_t centre) {
                        return centre_distance<Kind>(assignment, problem, values, centre);
                      });
    if (team_lane() != 0) continue;
    assignment.conclude(problem, open.row, contest, unmeasured, AddTo());
    measured += contest.measured();
  }
  count_measured(assignment.census[problem], measured);
}

}  // namespace

void CudaQueue::assign_by_sieve(const Assignment& assignment, const Stint& stint) {
  // Longer pieces take more scratch, and shorter ones leave the chip idle more often.
  constexpr int64_t kPieceBytes = int64_t{192} << 20;
  const int64_t code_bytes =
      assignment.takes_listed ? steps_of(assignment.rows.values.width) * kStepBytes : 0;
  const int64_t lead_count = std::min<int64_t>(
      kMostLeads, assignment.centres.padded_count() / kTileRows * Pursuit::kLanes);
  const int64_t line_bytes = code_bytes + lead_count * sizeof(Lead) + sizeof(FieldEnd);
  const int64_t wave = int64_t{gpu_.multiprocessors} * 2 * kTileRows;
  const int64_t fitting = std::max<int64_t>(kPieceBytes / line_bytes / kTileRows, 1) * kTileRows;
  const int64_t most_lines = fitting > wave ? fitting / wave * wave : fitting;

  for (const Stint& piece : stint.pieces(most_lines)) {
    LeadsJob job{assignment, piece};
    const Buffer scratch = allocate(job.lines() * line_bytes, Use::scratch);
    auto* gathered = static_cast<int8_t*>(scratch.get());
    job.gathered = gathered;
    job.ends = reinterpret_cast<FieldEnd*>(gathered + job.lines() * code_bytes);
    job.leads = reinterpret_cast<Lead*>(job.ends + job.lines());

    const Launch shape{StintBlocks{piece, kThreads}.count(), kThreads};
    if (assignment.takes_listed) launch("assign", gather_codes, shape, job, gathered);
#ifdef NEARMOST_WGMMA
    gpu_.use_wgmma ? find_leads_wgmma(job) : find_leads_mma(job);
#else
    find_leads_mma(job);
#endif
    with_clustering(assignment, [&](auto kind, auto element) {
      launch("assign", settle_leads<kind.value, decltype(element)>, shape, job);
    });
  }
}

}  // namespace nearmost::cuda
