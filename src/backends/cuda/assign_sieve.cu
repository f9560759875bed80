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

/// A row with more rivals than this is left undecided: float32 tiles are then the quicker.
constexpr int kMostRivals = 192;
/// So are all of a block's if their rivals take longer than those tiles, which cost as much as
/// measuring one centre in this many, and this many columns more.
constexpr int kCentresPerRival = 8;
constexpr int kSearchColumns = 14000;
constexpr int kPairRoom = 512;

/// The pairs that a block is to measure.
struct PairList {
  double distances[kPairRoom];
  uint32_t rows[kPairRoom];
  uint32_t centres[kPairRoom];
  int asked;
  int listed;
};

/// Starts its first columns on their way from memory, while the pairs are listed.
template <class T>
__device__ void prefetch_row(const T* row, int64_t width) {
  constexpr int kLine = 128 / sizeof(T);
#pragma unroll
  for (int column = 0; column < 4 * kLine; column += kLine) {
    if (column < width) ptx::prefetch_far(row + column);
  }
}

template <Metric Kind, class T>
__device__ void measure_listed(const Assignment& assignment, int64_t problem, PairList& pairs) {
  const Points& rows = assignment.rows;
  for (int i = team_in_block(); i < pairs.listed; i += kThreads / kTeamLanes) {
    const double distance = centre_distance<Kind>(
        assignment, problem, rows.values.row<T>(rows.number(problem, pairs.rows[i])),
        pairs.centres[i]);
    if (team_lane() == 0) pairs.distances[i] = distance;
  }
}

/// Each thread judges a row by its scores. If they leave it open, it lists the rivals, teams
/// measure all that are listed, and it judges again. A row that finds no room tries in the next
/// round.
template <Metric Kind, class T>
__global__ void __launch_bounds__(kThreads, 7) settle_leads(const __grid_constant__ LeadsJob job) {
  __shared__ PairList pairs;
  const Assignment& assignment = job.assignment;
  const Points& rows = assignment.rows;
  const StintBlocks blocks{job.stint, kThreads};
  const int64_t problem = blocks.problem();
  const unsigned line = job.first_line(blocks) + threadIdx.x;
  const int64_t position = blocks.first() + threadIdx.x;

  uint32_t row = 0;
  float bar = 0;
  int rivals = 0;
  if (position < assignment.end_of(job.stint, problem)) {
    row = assignment.row_at(problem, position);
    const PointTerms terms = rows.terms[rows.place(problem, row)];
    const Field field = job.field(line);
    const Verdict verdict =
        judge(field, terms, assignment.centres.terms + assignment.centres.place(problem, 0), bar);
    assignment.record(rows.number(problem, row), verdict);
    if (!verdict.gaps.is_decided()) {
      prefetch_row(rows.values.row<T>(rows.number(problem, row)), rows.values.width);
      bar = Scorer::of(terms, rows.values.width).bar_over(bar);
      for_each_rival(field, terms, bar, [&](uint32_t /*centre*/) { ++rivals; });
      if (rivals > kMostRivals) rivals = 0;
      if (rivals == 0) assignment.leave_undecided(problem, row, AddTo());
    }
  }

  const int64_t most_rivals = assignment.centres.count / kCentresPerRival +
                              kSearchColumns / static_cast<int>(rows.values.width);
  if (Crew(kThreads).sum(rivals) > kThreads * most_rivals && rivals > 0) {
    rivals = 0;
    assignment.leave_undecided(problem, row, AddTo());
  }

  while (true) {
    if (threadIdx.x == 0) pairs.asked = pairs.listed = 0;
    if (__syncthreads_or(rivals) == 0) return;
    const int first = rivals > 0 ? atomicAdd(&pairs.asked, rivals) : kPairRoom + 1;
    const bool has_room = first + rivals <= kPairRoom;
    float unmeasured = 0;
    if (has_room) {
      int place = first;
      unmeasured = for_each_rival(job.field(line), rows.terms[rows.place(problem, row)], bar,
                                  [&](uint32_t centre) {
                                    pairs.rows[place] = row;
                                    pairs.centres[place++] = centre;
                                  });
      atomicMax(&pairs.listed, place);
    }
    __syncthreads();
    if (threadIdx.x == 0) add_to(assignment.census[problem].measured, pairs.listed);
    measure_listed<Kind, T>(assignment, problem, pairs);
    __syncthreads();
    if (!has_room) continue;
    Contest contest(rows.frames[problem], assignment.is_float64());
    for (; rivals > 0; --rivals)
      contest.offer(pairs.centres[first + rivals - 1], pairs.distances[first + rivals - 1]);
    assignment.conclude(problem, row, contest, unmeasured, AddTo());
  }
}

}  // namespace

void CudaQueue::assign_by_sieve(const Assignment& assignment, const Stint& stint) {
  // Longer pieces take more scratch, and shorter ones leave the chip idle more often.
  constexpr int64_t kPieceBytes = int64_t{288} << 20;
  const int64_t code_bytes =
      assignment.takes_listed ? steps_of(assignment.rows.values.width) * kStepBytes : 0;
  const int64_t lead_count =
      std::min<int64_t>(kMostLeads, assignment.centres.padded_count() / kTileRows * kRowLanes);
  const int64_t line_bytes = code_bytes + lead_count * sizeof(Lead) + sizeof(FieldEnd);
  const int64_t wave = int64_t{gpu_.multiprocessors} * 2 * kTileRows;
  const int64_t fitting = std::max<int64_t>(kPieceBytes / line_bytes / kTileRows, 1) * kTileRows;
  const int64_t most_lines = fitting > wave ? fitting / wave * wave : fitting;

  for (const Stint& piece : stint.pieces(most_lines)) {
    LeadsJob job{assignment, piece};
    job.lines = piece.problems * job.problem_lines();
    const Buffer scratch = allocate(job.lines * line_bytes, Use::scratch);
    auto* gathered = static_cast<int8_t*>(scratch.get());
    job.gathered = gathered;
    job.ends = reinterpret_cast<FieldEnd*>(gathered + job.lines * code_bytes);
    job.leads = reinterpret_cast<Lead*>(job.ends + job.lines);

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
