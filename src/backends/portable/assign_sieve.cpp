// assign, on the sieve's path: finds each row's leads, judges by them, and measures where they
// leave the row open.
#include <algorithm>

#include "backends/portable/contest.hpp"
#include "backends/portable/tile.hpp"

namespace nearmost::portable {
namespace {

/// So many threads share a row's centres, and each keeps the best two of its own.
constexpr int kRowLanes = 8;
constexpr int kLeads = 2 * kRowLanes;
constexpr int kPatchRows = kTileRows * kRowLanes / kTileThreads;
constexpr int kPatchColumns = kTileRows / kRowLanes;

/// A row that its scores do not decide.
struct alignas(16) OpenRow {
  PointTerms terms;
  uint32_t line;
  uint32_t row;
  float bar;
};

struct LeadsJob {
  StintLines lines;
  Lead* leads;  ///< [lead][line]
  OpenRow* open;
  uint32_t* open_count;

  Field field(int64_t line) const { return {leads + line, lines.count(), kLeads, kFloatInfinity}; }
};

/// The three least scores that a thread has seen for a row, and the first two's centres.
struct Podium {
  float first = kFloatInfinity;
  float second = kFloatInfinity;
  float third = kFloatInfinity;
  uint32_t first_centre = 0;
  uint32_t second_centre = 0;

  void meet(float score, uint32_t centre) {
    const bool is_first = is_below(score, first);
    second_centre = is_first ? first_centre : (is_below(score, second) ? centre : second_centre);
    first_centre = is_first ? centre : first_centre;
    third = smaller(third, larger(second, score));
    second = smaller(second, larger(first, score));
    first = smaller(first, score);
  }
};

/// A group takes a tile of lines through all the centres.
NEARMOST_KERNEL void find_leads(const Assignment& assignment, const LeadsJob& job) {
  const Points& rows = assignment.rows;
  const Points& centres = assignment.centres;
  const int64_t width = rows.values.width;
  const int64_t top = group_number() * kTileRows;
  const int64_t problem = job.lines.problem(top);
  const int64_t first = job.lines.position(top);
  const int64_t end = assignment.end_of(job.lines.stint, problem);
  if (first >= end) return;
  const int lane = thread_in_group() % kRowLanes;
  const auto line_of = [](int i) {
    return thread_in_group() / kRowLanes + i * (kTileRows / kPatchRows);
  };

  const Chunk* codes[kPatchRows] = {};
  Scorer scorers[kPatchRows] = {};
  Podium podiums[kPatchRows] = {};
#pragma unroll
  for (int i = 0; i < kPatchRows; ++i) {
    const int64_t place =
        rows.place(problem, assignment.row_at(problem, smaller(first + line_of(i), end - 1)));
    codes[i] = code_at(rows.codes, place, width);
    scorers[i] = Scorer::of(rows.terms[place], width);
  }

  const auto live = static_cast<uint32_t>(centres.live_in(problem));
  const int chunks_end = chunks_in(width) * kTileRows;
  for (uint32_t start = lane; start - lane < live; start += kTileRows) {
    const Chunk* across = code_at(centres.codes, centres.place(problem, start), width);
    const Scoring* scorings = centres.scorings + centres.place(problem, start);
    Patch<int> patch{kPatchRows, kPatchColumns};
    for (int at = 0; at < chunks_end; at += kTileRows) {
      patch.add([&](int i) { return codes[i][at]; },
                [&](int j) { return across[at + j * kRowLanes]; }, add_byte_products);
    }
#pragma unroll
    for (int j = 0; j < kPatchColumns; ++j) {
      const Scoring scoring = scorings[j * kRowLanes];
#pragma unroll
      for (int i = 0; i < kPatchRows; ++i)
        podiums[i].meet(scorers[i].score(patch.sums[i][j], scoring), start + j * kRowLanes);
    }
  }

#pragma unroll
  for (int i = 0; i < kPatchRows; ++i) {
    const Podium& podium = podiums[i];
    Lead* leads = job.leads + 2 * lane * job.lines.count() + top + line_of(i);
    leads[0] = {podium.first, podium.first_centre, 1, podium.third};
    leads[job.lines.count()] = {podium.second, podium.second_centre, 1, podium.third};
  }
}

NEARMOST_KERNEL void judge_leads(const Assignment& assignment, const LeadsJob& job) {
  const Points& rows = assignment.rows;
  const int64_t line = thread_number();
  const int64_t problem = job.lines.problem(line);
  if (job.lines.position(line) >= assignment.end_of(job.lines.stint, problem)) return;
  const int64_t row = assignment.row_at(problem, job.lines.position(line));
  const PointTerms terms = rows.terms[rows.place(problem, row)];
  float least = 0;
  const Verdict verdict =
      judge(job.field(line), terms, assignment.centres.terms + assignment.centres.place(problem, 0),
            least);
  assignment.record(rows.number(problem, row), verdict);
  if (verdict.gaps.is_decided()) return;
  job.open[add_to(*job.open_count, 1)] = {
      terms, static_cast<uint32_t>(line), static_cast<uint32_t>(row),
      smaller(Scorer::of(terms, rows.values.width).bar_over(least), kHighestBar)};
}

NEARMOST_KERNEL void measure_rivals(const Assignment& assignment, const LeadsJob& job,
                                    int crew_size) {
  know_clustering(assignment);
  const Crew crew(known(crew_size));
  if (crew.number() >= *job.open_count) return;
  const OpenRow open = job.open[crew.number()];
  const int64_t problem = job.lines.problem(open.line);
  // Listed first, so that neighbouring threads measure at the same time.
  uint32_t rivals[kLeads];
  int count = 0;
  const float unmeasured = for_each_rival(job.field(open.line), open.terms, open.bar,
                                          [&](uint32_t centre) { rivals[count++] = centre; });
  Contest contest(assignment.rows.frames[problem], assignment.is_float64());
  for (int i = 0; i < count; ++i)
    contest.offer(rivals[i], centre_distance(assignment, problem, open.row, rivals[i], crew));
  if (!crew.leads()) return;
  if (count == 0) return assignment.leave_undecided(problem, open.row, AddTo());
  assignment.conclude(problem, open.row, contest, unmeasured, AddTo());
  add_to_wide(assignment.census[problem].measured, count);
}

}  // namespace

void PortableQueue::assign_by_sieve(const Assignment& assignment, const Stint& stint) {
  constexpr int64_t kLineBytes = kLeads * sizeof(Lead) + sizeof(OpenRow);
  const int64_t most_lines =
      std::max<int64_t>(gpu_.scratch_bytes() / kLineBytes / kTileRows, 1) * kTileRows;
  const int crew = crew_for(assignment.rows.values.width);
  for (const Stint& piece : stint.pieces(most_lines)) {
    LeadsJob job{{piece}, nullptr, nullptr, nullptr};
    const int64_t lines = job.lines.count();
    const Buffer memory[] = {scratch(lines * kLeads, job.leads), scratch(lines, job.open),
                             scratch(1, job.open_count)};
    fill(job.open_count, 0, sizeof(uint32_t));
    launch(KERNEL(find_leads), {lines / kTileRows, kTileThreads}, assignment, job);
    launch(KERNEL(judge_leads), threads_for(lines), assignment, job);
    launch(KERNEL(measure_rivals), threads_for(lines, crew), assignment, job, crew);
  }
}

}  // namespace nearmost::portable
