// Keeps each row's label exact as the centres move, with as little work as its bounds allow.
#include "cluster/assigner.hpp"

#include <algorithm>

#include "search/exact.hpp"
#include "search/plan.hpp"

namespace nearmost {

Assigner::Assigner(Call& call, const Dataset& data, Path path, int64_t* labels, bool is_one_pass)
    : call_(call), path_(path), is_one_pass_(is_one_pass) {
  const int64_t rows = data.rows.values.count;
  assignment_.rows = data.rows;
  assignment_.formula = data.formula;
  assignment_.labels = labels;
  assignment_.gaps = call.allocate<Gaps>(rows, Use::scratch, owners_);
  assignment_.listed = call.allocate<uint32_t>(rows, Use::scratch, owners_);
  assignment_.undecided = call.allocate<int64_t>(rows, Use::lists, owners_);
  assignment_.census = call.allocate<Census>(data.rows.problems, Use::scratch, owners_);
}

void Assigner::label_all(const Centres& centres) {
  const Points& rows = assignment_.rows;
  grouping_.reset();
  start_census();
  call_.queue().fill(assignment_.gaps, kUnknownGaps, rows.values.count * int64_t{sizeof(Gaps)});
  label(centres, false, rows.count);
}

void Assigner::label_all_zero() {
  call_.queue().fill(assignment_.labels, 0,
                     assignment_.rows.values.count * int64_t{sizeof(int64_t)});
}

Census* Assigner::start_census() {
  measured_ = 0;
  call_.queue().fill(assignment_.census, 0, assignment_.rows.problems * int64_t{sizeof(Census)});
  return assignment_.census;
}

const std::vector<Census>& Assigner::screen(const Centres& centres, const float* shifts) {
  assignment_.centres = centres.points();
  if (grouping_) grouping_->note(call_, shifts);
  call_.queue().screen(assignment_, shifts);
  read_census();
  return census_;
}

void Assigner::label_listed(const Centres& centres) {
  uint64_t total = 0;
  uint64_t most = 0;
  for (const Census& census : census_) {
    total += census.listed;
    most = std::max(most, census.listed);
  }
  if (total == 0) return;
  const Points& rows = assignment_.rows;
  if (!grouping_ && assignment_.path == Assigning::sieve)
    grouping_ = Grouping::of(call_, rows, centres.points(), assignment_.formula.metric);
  const bool pays = static_cast<double>(total) * call_.traits().listing_cost <
                    static_cast<double>(rows.values.count);
  label(centres, pays, pays ? static_cast<int64_t>(most) : rows.count);
}

void Assigner::measure(const Centres& centres, const Residuals& residuals) {
  assignment_.centres = centres.points();
  call_.queue().measure_labels(assignment_, residuals);
  call_.stats().rows_measured += assignment_.rows.values.count;
}

void Assigner::label(const Centres& centres, bool takes_listed, int64_t most_rows) {
  const Points& rows = assignment_.rows;
  const AssignPlan plan = plan_assignment(path_, is_one_pass_, rows, centres.count(),
                                          assignment_.formula.metric, call_.traits());
  assignment_.centres = centres.points();
  if (plan.kernel) {
    assignment_.takes_listed = takes_listed;
    encode(*plan.kernel);
    const auto launch_tiles =
        static_cast<int64_t>(kLaunchSeconds / plan.row_seconds / kTileRows) + 1;
    for (const Stint& stint :
         Stint{0, rows.problems, 0, most_rows}.pieces(launch_tiles * kTileRows)) {
      call_.queue().assign(assignment_, stint);
      call_.advance(0, static_cast<double>(stint.problems * stint.count) * plan.row_seconds);
    }
    read_census();
  }
  for (int64_t problem = 0; problem < rows.problems; ++problem) {
    if (!plan.kernel) {
      search(problem, {0, rows.count}, Path::direct);
    } else if (const auto count = static_cast<int64_t>(census_[problem].undecided); count > 0) {
      search(problem, {0, count, assignment_.undecided + rows.number(problem, 0)}, Path::automatic);
    }
  }
  call_.stats().path = name_of(plan.path());
}

/// The rows are encoded once, and the centres each time.
void Assigner::encode(Assigning kernel) {
  assignment_.path = kernel;
  if (kernel == Assigning::exhaustive || kernel == Assigning::rough) return;
  Points& centres = assignment_.centres;
  const int64_t places = centres.place(centres.problems, 0);
  centre_owners_.clear();
  if (kernel == Assigning::narrow) {
    centres.placed = call_.allocate<float>(places * narrow_width(centres.values.width),
                                           Use::scratch, centre_owners_);
  } else {
    if (assignment_.rows.codes == nullptr) {
      add_codes(assignment_.rows, owners_);
      call_.queue().encode_points(assignment_.rows);
    }
    const bool is_grouped =
        grouping_ && grouping_->pays(call_, assignment_.gaps, assignment_.rows.count);
    assignment_.groups = is_grouped ? grouping_->groups() : CentreGroups{};
    centres.seats = is_grouped ? grouping_->seats() : nullptr;
    add_codes(centres, centre_owners_);
    centres.scorings = call_.allocate<Scoring>(places, Use::scratch, centre_owners_);
  }
  call_.queue().encode_points(centres);
}

void Assigner::add_codes(Points& points, std::vector<Buffer>& owners) {
  const int64_t places = points.place(points.problems, 0);
  points.codes = call_.allocate<int8_t>(places * call_.traits().code_bytes(points.values.width),
                                        Use::scratch, owners);
  points.terms = call_.allocate<PointTerms>(places, Use::scratch, owners);
}

/// Gives rows to exact search, among the centres. The sieve has failed them, or is not wanted.
void Assigner::search(int64_t problem, const Selection& rows, Path path) {
  const Points& centres = assignment_.centres;
  const int64_t live =
      centres.live != nullptr ? Call::read(call_.queue(), centres.live + problem) : centres.count;
  const Matrix values = centres.values.slice(centres.number(problem, 0), live);
  if (path == Path::automatic) {
    const double terms = static_cast<double>(rows.count * live) * static_cast<double>(values.width);
    path = terms <= static_cast<double>(8 * call_.traits().small_job)
               ? Path::exhaustive
               : path_without_sieve({rows.count, live, values.width, 1}, call_.traits());
  }
  const Segments segments = segments_for(call_, values, assignment_.formula, path, rows.count);
  const int64_t first = assignment_.rows.number(problem, 0);
  const int64_t direct_before = call_.stats().direct_queries;
  search_exactly(call_, segments,
                 {.queries = assignment_.rows.values.slice(first, assignment_.rows.count),
                  .formula = assignment_.formula,
                  .float64_result = assignment_.is_float64(),
                  .path = path,
                  .report = {.ids = assignment_.labels + first, .stride = 1, .columns = 1},
                  .only = rows});
  call_.stats().direct_queries = direct_before + rows.count;
}

void Assigner::read_census() {
  census_ = call_.download(assignment_.census, assignment_.rows.problems);
  uint64_t measured = 0;
  for (const Census& census : census_) measured += census.measured;
  call_.stats().rows_measured +=
      static_cast<int64_t>(measured - std::exchange(measured_, measured));
}

}  // namespace nearmost
