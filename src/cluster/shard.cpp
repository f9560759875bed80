// Some of a problem's rows, which take the steps that a `Scattered` population asks for.
#include "cluster/shard.hpp"

#include <algorithm>
#include <numeric>

#include "core/message.hpp"
#include "nearmost/error.hpp"
#include "runtime/afar.hpp"
#include "runtime/conveyor.hpp"

namespace nearmost {

static_assert(kPieceStep % kRunRows == 0);

ShardRows::ShardRows(Call& call, const Input& rows, const std::optional<Input>& weights)
    : call_(call),
      input_(rows),
      rows_(reach(call, rows, stored_as(rows.matrix.dtype),
                  Present::bytes_per_row(call, rows.matrix.width))) {
  if (!weights) return;
  Call host(call, backend_of(Memory::host()));
  const bool is_dense = is_readable(host, *weights, DType::float64) && weights->is_dense();
  weights_ = is_dense ? Resident{weights->matrix, nullptr}
                      : copy_anywhere(host, *weights, DType::float64, 0, Use::kept);
}

Reply ShardRows::take(const ShardStep& step, const std::optional<RowResults>& results) {
  Reply reply;
  const int64_t count = rows_.matrix.count;
  if (count == 0) return reply;
  const ShardStep::Terms& terms = step.terms;
  if (terms.width != rows_.matrix.width || terms.dtype != stored_as(rows_.matrix.dtype)) {
    throw ValueError(message("the rows from ", input_.first_row, " on have ", rows_.matrix.width,
                             " columns of ", name_of(input_.matrix.dtype),
                             ", but data is said to have ", terms.width, " of ",
                             name_of(terms.dtype)));
  }
  const int64_t measured = call_.stats().rows_measured;
  switch (step.terms.kind) {
    case ShardStep::Kind::survey:
      survey(step, reply);
      break;
    case ShardStep::Kind::fetch:
      for (int64_t place = 0; place < std::ssize(step.numbers); ++place) {
        const int64_t row = step.numbers[place] - input_.first_row;
        if (row >= 0 && row < count) reply.catches.push_back({place, step.numbers[place], 0});
      }
      fetch(reply);
      break;
    case ShardStep::Kind::list_weights:
      reply.totals.assign(weights_.matrix.row<double>(0), weights_.matrix.row<double>(0) + count);
      break;
    case ShardStep::Kind::tally:
      tally(step, reply);
      break;
    case ShardStep::Kind::price:
      price(step);
      reply = totals_;
      break;
    case ShardStep::Kind::draw:
      draw(step, reply);
      break;
    case ShardStep::Kind::conclude:
      conclude(step, results, reply);
  }
  // Whoever asked counts them, also if it shares this call.
  reply.terms.rows_measured = std::exchange(call_.stats().rows_measured, measured) - measured;
  return reply;
}

void ShardRows::survey(const ShardStep& step, Reply& reply) {
  // Each fit starts with a survey, and counts its versions anew.
  held_.reset();
  sums_.reset();
  priced_ = 0;
  const NamedRows named{input_.name, rows_.matrix, input_.first_row};
  reply.terms.range =
      inspect(call_, {&named, 1}, step.terms.metric, nullptr, false, Use::scratch)[0].range;
  reply.terms.rows = rows_.matrix.count;
  reply.terms.is_weighted = weights_.matrix.count > 0;
  if (!reply.terms.is_weighted) return;
  Call host(call_, backend_of(Memory::host()));
  reply.terms.weight_range = range_of_weights(host, {"weights", weights_.matrix, input_.first_row});
}

void ShardRows::fetch(Reply& reply) {
  std::vector<int64_t> numbers;
  numbers.reserve(reply.catches.size());
  for (const Catch& row : reply.catches) numbers.push_back(row.number - input_.first_row);
  const Resident rows = gather(call_, rows_.matrix, numbers);
  const Matrix& values = rows.matrix;
  reply.rows =
      call_.download(values.row<char>(0), bytes_of({values.count, values.width}, values.dtype));
}

void ShardRows::for_each(const ShardStep& step, const VisitPiece& visit) {
  const Matrix& rows = rows_.matrix;
  const int64_t beside_row = Present::bytes_per_row(call_, rows.width);
  if (!held_ && !rows.is_afar && call_.fits(rows.count * beside_row))
    held_ = piece_of(step, rows, 0);
  if (held_) return visit(*held_);
  for_each_piece(call_, input_of(call_, input_.name, rows, input_.first_row), stored_as(rows.dtype),
                 beside_row,
                 [&](const Matrix& piece, int64_t first) { visit(*piece_of(step, piece, first)); });
}

std::unique_ptr<ShardRows::Piece> ShardRows::piece_of(const ShardStep& step, const Matrix& rows,
                                                      int64_t first) {
  Dataset data;
  data.rows = {rows, 1, rows.count};
  data.formula.metric = step.terms.metric;
  OwnedFrames frames{{step.terms.frame}, call_.upload(step.frame_centre)};
  frames.frames[0].centre = frames.centres.get();
  data.place_in(call_, frames);
  if (step.terms.metric == Metric::cosine) {
    const auto terms = inspect(call_, {input_.name, rows}, Metric::cosine, Use::scratch).terms;
    data.weights.units = terms.get();
    data.owners.push_back(terms);
  }
  if (weights_.matrix.count > 0) {
    const Input column{"weights", weights_.matrix.slice(first, rows.count), Memory::host()};
    const Resident weights = borrow(call_, column, DType::float64, Use::scratch);
    data.weights.values = weights.matrix.row<double>(0);
    data.weights.scale = step.terms.weight_scale;
    data.owners.push_back(weights.owner);
  }
  const auto labels = call_.allocate<int64_t>(rows.count, Use::scratch);
  const Buffer distances =
      call_.queue().allocate(rows.count * size_of(data.centre_type()), Use::scratch);
  // NOLINTNEXTLINE(modernize-make-unique): it would have to move a member that cannot be moved
  return std::unique_ptr<Piece>(
      new Piece{{first, rows.count},
                labels,
                distances,
                {call_, std::move(data), step.terms.path, labels.get(), distances.get()}});
}

Centres ShardRows::centres_of(const PackedRows& packed, const Piece& piece) const {
  const Dataset& data = piece.rows.data();
  const int64_t width = data.rows.values.width;
  const auto values = call_.upload(packed);
  const int64_t count = std::ssize(packed) / width / size_of(data.centre_type());
  return {data, {{values.get(), data.centre_type(), count, width, width}, values}};
}

void ShardRows::label(Piece& piece, const Labelling& labelling) {
  const uint64_t before = std::exchange(piece.labelled, 0);
  if (before != labelling.version && labelling.centres.empty()) piece.rows.label_all_zero();
  if (before != labelling.version && !labelling.centres.empty()) {
    Centres centres = centres_of(labelling.centres, piece);
    if (!labelling.live.empty()) centres.set_live(call_, labelling.live);
    if (before == 0 || before + 1 != labelling.version || labelling.shifts.empty()) {
      piece.rows.label_all(centres);
    } else {
      const Census census{.largest_shift = labelling.largest_shift};
      call_.queue().copy(piece.rows.start_census(), &census, sizeof census);
      piece.rows.screen(centres, call_.upload(labelling.shifts).get());
      piece.rows.label_listed(centres);
    }
  }
  piece.labelled = labelling.version;
}

void ShardRows::tally(const ShardStep& step, Reply& reply) {
  const ClusterSums& wanted = step.terms.sums;
  const uint64_t version = step.terms.sums_version;
  if (!held_ || std::exchange(held_->tallied, 0) != version) sums_.reset();
  const bool is_first = !sums_;
  if (is_first) sums_.emplace(call_, wanted, rows_.matrix.count / wanted.clusters);
  for_each(step, [&](Piece& piece) {
    label(piece, step.labelling);
    piece.rows.tally(sums_->view, step.terms.weighing, is_first);
    piece.tallied = version;
  });
  reply.sums = call_.download(sums_->view.digits, sums_->view.size());
  for (int64_t i = wanted.size(); i < std::ssize(reply.sums); ++i)
    reply.sums[i % wanted.size()] += reply.sums[i];
  reply.sums.resize(wanted.size());
}

void ShardRows::note_totals(Piece& piece, Reply& reply) const {
  const std::vector<double>& totals = piece.rows.costs().run_totals();
  reply.totals.insert(reply.totals.end(), totals.begin(), totals.end());
  reply.pieces.push_back({input_.first_row + piece.place.first, piece.place.count});
}

void ShardRows::price(Piece& piece, const ShardStep& step, bool has_earlier_costs) {
  const Pricing& pricing = step.pricing;
  if (pricing.centres.empty()) {
    piece.rows.weigh(pricing.costing.weighing);
    return;
  }
  if (pricing.costing.keeps_lesser && has_earlier_costs) {
    piece.rows.costs().assign(&costs_[piece.place.first]);
  } else if (pricing.costing.keeps_lesser) {
    const Centres earlier = centres_of(pricing.earlier, piece);
    piece.labelled = 0;
    piece.rows.label_all(earlier);
    piece.rows.price(earlier, {});
  }
  label(piece, step.labelling);
  piece.rows.price(centres_of(pricing.centres, piece), pricing.costing);
}

void ShardRows::price(const ShardStep& step) {
  const uint64_t before = std::exchange(priced_, 0);
  if (before != step.pricing.version) {
    const int64_t count = rows_.matrix.count;
    const bool has_earlier_costs = before + 1 == step.pricing.version && !costs_.empty();
    const bool is_equal = weights_.matrix.count == 0 && step.terms.metric != Metric::cosine;
    totals_ = {};
    costs_.resize(step.pricing.centres.empty() ? 0 : count);
    usual_weights_.resize(is_equal ? 0 : count);
    for_each(step, [&](Piece& piece) {
      const auto [first, rows] = piece.place;
      price(piece, step, has_earlier_costs);
      note_totals(piece, totals_);
      if (!costs_.empty()) piece.rows.costs().read(&costs_[first]);
      if (is_equal) return;
      const Weights& there = piece.rows.data().weights;
      const std::vector<RowTerms> units = call_.download(there.units, there.units ? rows : 0);
      const Weights here{there.values ? weights_.matrix.row<double>(first) : nullptr, there.scale,
                         there.units ? units.data() : nullptr};
      for (int64_t row = 0; row < rows; ++row) usual_weights_[first + row] = here.of(row);
    });
  }
  priced_ = step.pricing.version;
}

void ShardRows::draw(const ShardStep& step, Reply& reply) {
  price(step);
  const Costs costs{{},
                    {usual_weights_.empty() ? nullptr : usual_weights_.data()},
                    costs_.empty() ? nullptr : costs_.data()};
  for (int64_t place = 0; place < std::ssize(step.throws); ++place) {
    const auto& [run, dart] = step.throws[place];
    const int64_t first = run.first - input_.first_row;
    if (first < 0 || first >= rows_.matrix.count) continue;
    const int64_t row = dart.hit(costs, first, first + run.count);
    reply.catches.push_back({place, input_.first_row + row, costs_.empty() ? 0 : costs_[row]});
  }
  fetch(reply);
}

void ShardRows::conclude(const ShardStep& step, const std::optional<RowResults>& results,
                         Reply& reply) {
  const Matrix& rows = rows_.matrix;
  const int64_t size = size_of(result_type(rows.dtype));
  const int64_t k = std::ssize(step.pricing.centres) / rows.width / size;
  const auto counts = call_.upload(std::vector<int64_t>(k));
  sums_.reset();
  for_each(step, [&](Piece& piece) {
    label(piece, step.labelling);
    piece.rows.conclude(centres_of(step.pricing.centres, piece),
                        {step.terms.squares_distances, reinterpret_cast<uint64_t*>(counts.get())});
    note_totals(piece, reply);
    if (!results) return;
    const auto [first, count] = piece.place;
    call_.queue().copy(results->labels.part(results->first + first, count), piece.labels.get(),
                       count * int64_t{sizeof(int64_t)});
    call_.queue().copy(results->distances.part(results->first + first, count),
                       piece.distances.get(), count * size);
  });
  reply.sums = call_.download(counts.get(), k);
}

}  // namespace nearmost
