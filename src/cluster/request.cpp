// Checks the arguments of k-means, and brings them to a call's device.
#include "cluster/request.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "cluster/present.hpp"
#include "core/message.hpp"
#include "core/names.hpp"
#include "nearmost/error.hpp"

namespace nearmost {
namespace {

void check_numbers(int64_t k, int64_t rows, const KMeansOptions& options) {
  if (k < 1) throw ValueError(message("k is ", k, "; ask for at least 1 cluster"));
  if (k > rows) {
    throw ValueError(message("k is ", k, " but data has ", rows, rows == 1 ? " row" : " rows",
                             "; ask for no more clusters than rows"));
  }
  if (options.max_samples && *options.max_samples < k) {
    throw ValueError(message("max_samples is ", *options.max_samples, " but k is ", k,
                             "; train on at least k rows"));
  }
  if (options.n_init < 1)
    throw ValueError(message("n_init is ", options.n_init, "; pass at least 1"));
  if (options.max_iter < 0)
    throw ValueError(message("max_iter is ", options.max_iter, "; pass 0 or more"));
  if (!(options.tol >= 0 && options.tol < kInfinity))
    throw ValueError(message("tol is ", options.tol, "; pass a finite number, 0 or more"));
}

/// An array that has `inner` for each problem of the batch, or once for all.
ArrayView for_each_problem(std::string_view name, ArrayView array, const Shape& batch,
                           const Shape& inner) {
  Shape whole = batch;
  whole.insert(whole.end(), inner.begin(), inner.end());
  if (array.shape != inner && array.shape != whole) {
    throw ValueError(
        message(name, " has shape ", describe(array.shape), "; pass ", describe(whole),
                batch.empty() ? "" : message(", or ", describe(inner), " for all problems alike")));
  }
  if (array.shape != whole) array.strides.insert(array.strides.begin(), 0);
  array.shape = whole;
  return array;
}

/// The one conversion that may round, which no kernel does.
Resident round_to_float32(Call& call, const Input& input) {
  const Resident wide = copy_of(call, input, DType::float64, Use::scratch);
  const std::vector<double> values =
      call.download(wide.matrix.row<double>(0), input.matrix.count * input.matrix.width);
  std::vector<float> rounded;
  for (const double value : values) {
    if (std::isfinite(value) && std::abs(value) > std::numeric_limits<float>::max()) {
      throw ValueError(
          message(input.name, " has the value ", value,
                  ", which is beyond float32, the type of these centres; pass float64 data"));
    }
    rounded.push_back(static_cast<float>(value));
  }
  const auto uploaded = call.upload(rounded);
  return {{uploaded.get(), DType::float32, wide.matrix.count, wide.matrix.width, wide.matrix.width},
          uploaded};
}

}  // namespace

Init parse_init(std::string_view name) {
  return parse_name<Init>("init", name, std::array<std::string_view, 2>{"k-means++", "random"});
}

void check_clustering_metric(Metric metric) {
  if (is_euclidean(metric) || metric == Metric::cosine) return;
  throw ValueError(
      message("metric is '", name_of(metric),
              "', under which a mean is no centre; use euclidean, sqeuclidean or cosine"));
}

void check_row_count(std::string_view name, int64_t rows) {
  constexpr int64_t kMostRows = 2'000'000'000;
  if (rows <= kMostRows) return;
  throw ValueError(message(name, " has ", rows, " rows in a problem; pass at most ", kMostRows));
}

Resident load_centres(Call& call, const Input& centres, const Dataset& data) {
  Resident values = result_type(centres.matrix.dtype, data.centre_type()) == data.centre_type()
                        ? borrow(call, centres, data.centre_type(), Use::scratch)
                        : round_to_float32(call, centres);
  const NamedRows named{.name = centres.name,
                        .rows = values.matrix,
                        .problem_rows = values.matrix.count / data.rows.problems};
  const Inspected inspected = inspect(call, named, data.formula.metric, Use::scratch);
  if (!inspected.terms) return values;
  const std::vector<RowTerms> terms = call.download(inspected.terms.get(), values.matrix.count);
  const auto zero = std::ranges::find_if(
      terms, [](const RowTerms& row) { return row.weight == 0 || row.weight == kInfinity; });
  if (zero == terms.end()) return values;
  throw ValueError(message(named.describe(zero - terms.begin()),
                           " is zero; under cosine a centre needs a direction"));
}

Input column_of(std::string_view name, const ArrayView& array) {
  ArrayView column = array;
  column.shape.push_back(1);
  column.strides.push_back(1);
  return input_of(name, column);
}

int64_t bytes_to_cluster(const Call& call, const Input& rows) {
  const Matrix& values = rows.matrix;
  const DType dtype = stored_as(values.dtype);
  const int64_t copy = is_readable(call, rows, dtype) ? 0 : values.width * size_of(dtype);
  return values.count * (copy + Present::bytes_per_row(call, values.width));
}

int64_t problems_at_once(Call& call, const Input& rows, int64_t problems, int64_t beside) {
  const int64_t bytes = bytes_to_cluster(call, rows) + problems * beside;
  if (problems == 1 || call.fits(bytes)) return problems;
  return std::clamp<int64_t>(call.claim_room() / 2 / divide_up(bytes, problems), 1, problems);
}

std::string name_of_part(std::string_view name, int64_t first, int64_t count) {
  return message(name, "[", first, count > 1 ? message(":", first + count) : "", "]");
}

ClusterRequest::ClusterRequest(const ArrayView& data, int64_t k, const KMeansOptions& options)
    : data_(data), metric_(options.metric) {
  check_clustering_metric(options.metric);
  const Shape& shape = data.shape;
  if (shape.size() < 2 || shape.size() > 3 || shape.back() == 0 ||
      (shape.size() == 3 && shape[0] == 0)) {
    throw ValueError(message(
        "data has shape ", describe(shape),
        "; pass [rows, width] or [batch, rows, width], with a width and a batch of at least 1"));
  }
  batch_.assign(shape.begin(), shape.end() - 2);
  const int64_t rows = shape[batch_.size()];
  check_row_count("data", rows);
  check_numbers(k, rows, options);
  input_of("data", data);
  if (options.weights) weights_ = for_each_problem("weights", *options.weights, batch_, {rows});
  if (const auto* given = std::get_if<ArrayView>(&options.init))
    first_centres_ = for_each_problem("init", *given, batch_, {k, shape.back()});
}

std::optional<Input> ClusterRequest::weights() const {
  return weights_ ? std::optional(column_of(weights_name_, *weights_)) : std::nullopt;
}

std::optional<Input> ClusterRequest::first_centres() const {
  return first_centres_ ? std::optional(input_of(init_name_, *first_centres_)) : std::nullopt;
}

Job ClusterRequest::job(int64_t k, const KMeansOptions& options) const {
  constexpr double kMostProgress = 0x1p62;
  const double starts = first_centres_ ? 1 : static_cast<double>(options.n_init);
  const double passes =
      starts * static_cast<double>(std::min(options.max_iter, kExpectedIterations)) + 1;
  return {data_.memory, assignment_cost_of(data().matrix, k, passes),
          static_cast<int64_t>(
              std::min(starts * static_cast<double>(options.max_iter) + 1, kMostProgress))};
}

ClusterRequest ClusterRequest::part(int64_t first, int64_t count) const {
  ClusterRequest some = *this;
  if (count == problems()) return some;
  some.batch_ = {count};
  some.first_problem_ = first;
  some.data_ = slice_of(data_, first, count);
  if (weights_) some.weights_ = slice_of(*weights_, first, count);
  if (first_centres_) some.first_centres_ = slice_of(*first_centres_, first, count);
  for (std::string* name : {&some.data_name_, &some.weights_name_, &some.init_name_})
    *name = name_of_part(*name, first, count);
  return some;
}

ClusterRequest ClusterRequest::with_rows(const Input& rows, const double* weights) const {
  const Matrix& values = rows.matrix;
  const int64_t count = values.count / problems();
  ClusterRequest other = *this;
  other.data_ = {values.data, values.dtype, shape_of({count, values.width}), {}, rows.memory};
  if (weights != nullptr) other.weights_ = ArrayView(weights, shape_of({count}));
  return other;
}

Shape ClusterRequest::shape_of(const Shape& inner) const {
  Shape shape = batch_;
  shape.insert(shape.end(), inner.begin(), inner.end());
  return shape;
}

Dataset ClusterRequest::load(Call& call) const {
  const Resident values = borrow(call, data(), stored_as(data_.dtype), Use::scratch);
  Dataset loaded = make_dataset(call, data_name_, values, problems(), metric_);
  loaded.first_problem = first_problem_;
  if (const std::optional<Input> given = weights()) {
    const Resident column = copy_of(call, *given, DType::float64, Use::scratch);
    loaded.weights.values = column.matrix.row<double>(0);
    loaded.owners.push_back(column.owner);
    loaded.scale_weights(range_of_weights(call, {weights_name_, column.matrix, 0, rows()}));
  }
  return loaded;
}

void ClusterRequest::check_some_weight(Population& population) const {
  if (!population.data().is_weighted) return;
  const std::vector<double> totals = population.weigh(Weighing::given);
  const auto none = std::ranges::find(totals, 0.0);
  if (none == totals.end()) return;
  throw ValueError(
      message(batch_.empty() ? "weights"
                             : name_of_part("weights", first_problem_ + (none - totals.begin()), 1),
              " are all 0; give some row a weight"));
}

}  // namespace nearmost
