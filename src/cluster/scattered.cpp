// A population whose rows are held by shards. Labels are only described here, and a shard works
// them out when a step needs them.
#include "cluster/scattered.hpp"

#include <algorithm>
#include <numeric>

#include "cluster/costs.hpp"
#include "core/message.hpp"
#include "nearmost/error.hpp"
#include "ops/frame.hpp"

namespace nearmost {

using Kind = ShardStep::Kind;

Scattered::Scattered(Call& call, const Matrix& rows, Metric metric, Path path,
                     int64_t first_problem, AskShards ask)
    : call_(call),
      ask_(std::move(ask)),
      terms_{.dtype = stored_as(rows.dtype),
             .width = rows.width,
             .metric = clustering_formula(metric).metric,
             .path = path},
      census_(call.allocate<Census>(1, Use::scratch)) {
  const Reply::Terms found = this->ask(step_for(Kind::survey)).terms;
  if (found.rows != rows.count)
    throw ValueError(message("the shards have ", found.rows, " rows, and data has ", rows.count));
  data_.rows = {{nullptr, stored_as(rows.dtype), rows.count, rows.width}, 1, rows.count};
  data_.formula = clustering_formula(metric);
  data_.range = found.range;
  data_.first_problem = first_problem;
  if (found.is_weighted) data_.scale_weights(found.weight_range);
  terms_.weight_scale = data_.weights.scale;

  const FrameSample sample = frame_sample(rows, 1);
  std::vector<int64_t> numbers(sample.count);
  for (int64_t i = 0; i < sample.count; ++i) numbers[i] = i * sample.step;
  const OwnedFrames frames =
      choose_frames(call, fetch(numbers).matrix, 1, terms_.metric, Use::scratch);
  data_.place_in(call, frames);
  frame_centre_ = call.download(frames.centres.get(), round_up(rows.width, kColumnPadding));
  terms_.frame = frames.frames[0];
  terms_.frame.centre = nullptr;
}

ShardStep Scattered::step_for(Kind kind) const {
  ShardStep step;
  step.terms = terms_;
  step.terms.kind = kind;
  if (kind < Kind::tally) return step;
  step.frame_centre = frame_centre_;
  step.labelling = labelling_;
  if (kind != Kind::tally) step.pricing = pricing_;
  return step;
}

Reply Scattered::ask(const ShardStep& step) {
  Reply reply = ask_(step);
  call_.stats().rows_measured += reply.terms.rows_measured;
  return reply;
}

PackedRows Scattered::packed(const Centres& centres) const {
  const Matrix& values = centres.points().values;
  return call_.download(values.row<char>(0), bytes_of({values.count, values.width}, values.dtype));
}

void Scattered::label_all(const Centres& centres) {
  const int32_t* live = centres.points().live;
  labelling_ = {
      labelling_.version + 1, packed(centres), call_.download(live, live != nullptr ? 1 : 0), {}};
  call_.stats().path =
      name_of(plan_assignment(terms_.path, /*is_one_pass=*/false, data_.rows, centres.count(),
                              data_.formula.metric, call_.traits())
                  .path());
}

void Scattered::label_all_zero() { labelling_ = {labelling_.version + 1, {}, {}, {}}; }

Census* Scattered::start_census() {
  call_.queue().fill(census_.get(), 0, sizeof(Census));
  return census_.get();
}

std::vector<Census> Scattered::screen(const Centres& centres, const float* shifts) {
  shifts_ = call_.download(shifts, centres.count());
  const Census census = Call::read(call_.queue(), census_.get());
  largest_shift_ = census.largest_shift;
  return {census};
}

void Scattered::label_listed(const Centres& centres) {
  label_all(centres);
  labelling_.shifts = shifts_;
  labelling_.largest_shift = largest_shift_;
}

void Scattered::tally(const ClusterSums& sums, Weighing weighing, bool is_first) {
  terms_.sums_version += is_first ? 1 : 0;
  terms_.sums = {sums.format, sums.clusters, sums.width};
  terms_.weighing = weighing;
  const std::vector<int64_t> digits = ask(step_for(Kind::tally)).sums;
  move_bytes(call_, call_.queue(), sums.digits, digits.data(),
             terms_.sums.size() * int64_t{sizeof(int64_t)});
}

std::vector<double> Scattered::keep_totals(Reply reply) {
  running_totals_ = std::move(reply.totals);
  std::partial_sum(running_totals_.begin(), running_totals_.end(), running_totals_.begin());
  runs_.clear();
  for (const RowSpan piece : reply.pieces) {
    for (int64_t first = 0; first < piece.count; first += kRunRows)
      runs_.push_back({piece.first + first, std::min<int64_t>(kRunRows, piece.count - first)});
  }
  return {running_totals_.back()};
}

std::vector<double> Scattered::weigh(Weighing weighing) {
  pricing_ = {pricing_.version + 1, {weighing}, {}, {}};
  return keep_totals(ask(step_for(Kind::price)));
}

std::vector<double> Scattered::price(const Centres& centres, const Costing& costing) {
  PackedRows earlier;
  if (costing.keeps_lesser) {
    earlier = std::move(pricing_.earlier);
    earlier.insert(earlier.end(), pricing_.centres.begin(), pricing_.centres.end());
  }
  pricing_ = {pricing_.version + 1, costing, packed(centres), std::move(earlier)};
  return keep_totals(ask(step_for(Kind::price)));
}

std::vector<double> Scattered::conclude(const Centres& centres, const Conclusion& conclusion) {
  pricing_ = {pricing_.version + 1, {}, packed(centres), {}};
  terms_.squares_distances = conclusion.squares_distances;
  Reply reply = ask(step_for(Kind::conclude));
  call_.queue().copy(conclusion.counts, reply.sums.data(),
                     centres.count() * int64_t{sizeof(int64_t)});
  return keep_totals(std::move(reply));
}

Resident Scattered::rows_in(const Reply& reply) const {
  const Matrix& shape = data_.rows.values;
  const auto count = std::ssize(reply.catches);
  const int64_t row_bytes = shape.width * size_of(shape.dtype);
  PackedRows ordered(reply.rows.size());
  for (int64_t i = 0; i < count; ++i)
    std::copy_n(&reply.rows[i * row_bytes], row_bytes,
                &ordered[reply.catches[i].place * row_bytes]);
  const auto rows = call_.upload(ordered);
  return {{rows.get(), shape.dtype, count, shape.width, shape.width}, rows};
}

Resident Scattered::fetch(std::vector<int64_t> numbers) {
  ShardStep step = step_for(Kind::fetch);
  step.numbers = std::move(numbers);
  return rows_in(ask(step));
}

Picks Scattered::pick(std::vector<int32_t> wanted, PoolPlan plan, Random random) {
  if (wanted[0] == 0 || !(running_totals_.back() > 0)) return Picks(1);
  Picking picking{.costs = {},
                  .pool = plan.pool,
                  .trials = plan.trials,
                  .seed = random.bits(),
                  .first_problem = data_.first_problem};
  ShardStep step = step_for(Kind::draw);
  for (int place = 0; place < plan.pool; ++place) {
    const Dart dart =
        Dart::thrown(picking.random_for(0, place), running_totals_.data(), std::ssize(runs_));
    step.throws.push_back({runs_[dart.run], dart});
  }
  const Reply reply = ask(step);

  // The pool stands in for the data, with a row for each of its places.
  std::vector<PoolRow> drawn(plan.pool);
  std::vector<int64_t> numbers(plan.pool);
  for (const Catch& row : reply.catches) {
    drawn[row.place] = pool_row(row.place, row.cost, terms_.metric,
                                picking.random_for(0, static_cast<int>(row.place)));
    numbers[row.place] = row.number;
  }
  const Resident rows = rows_in(reply);
  const Inspected inspected = inspect(call_, {"data", rows.matrix}, terms_.metric, Use::scratch);
  const auto on_device = call_.upload(drawn);
  picking.costs = {{rows.matrix, 1, plan.pool, data_.rows.frames, data_.rows.frame_centres},
                   {.units = inspected.terms.get()}};
  picking.drawn = on_device.get();
  Picks picks = pick_from(call_, picking, std::move(wanted));
  for (int64_t& place : picks[0]) place = numbers[place];
  return picks;
}

void Scattered::copy_rows(Centres& centres, const std::vector<int64_t>& sources) {
  std::vector<int64_t> numbers;
  std::vector<int64_t> places;
  for (const int64_t source : sources) {
    places.push_back(source < 0 ? -1 : std::ssize(numbers));
    if (source >= 0) numbers.push_back(source);
  }
  centres.copy_rows(call_, fetch(std::move(numbers)).matrix, places);
}

std::vector<double> Scattered::weights() {
  return data_.is_weighted ? ask(step_for(Kind::list_weights)).totals : std::vector<double>();
}

}  // namespace nearmost
