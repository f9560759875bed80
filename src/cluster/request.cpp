// Checks the arguments of k-means, and brings them to a call's device.
#include "cluster/request.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "cluster/costs.hpp"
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
  const auto zero = std::find_if(terms.begin(), terms.end(), [](const RowTerms& row) {
    return row.weight == 0 || row.weight == kInfinity;
  });
  if (zero == terms.end()) return values;
  throw ValueError(message(named.describe(zero - terms.begin()),
                           " is zero; under cosine a centre needs a direction"));
}

ClusterRequest::ClusterRequest(const ArrayView& data, int64_t k, const KMeansOptions& options)
    : metric_(options.metric) {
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
  data_ = input_of("data", data);
  if (options.weights)
    weights_ = input_of("weights", for_each_problem("weights", *options.weights, batch_, {rows}));
  if (const auto* given = std::get_if<ArrayView>(&options.init))
    first_centres_ = input_of("init", for_each_problem("init", *given, batch_, {k, shape.back()}));
}

Shape ClusterRequest::shape_of(const Shape& inner) const {
  Shape shape = batch_;
  shape.insert(shape.end(), inner.begin(), inner.end());
  return shape;
}

Dataset ClusterRequest::load(Call& call) const {
  Dataset data =
      make_dataset(call, "data", borrow(call, data_, stored_as(data_.matrix.dtype), Use::scratch),
                   batch_.empty() ? 1 : batch_[0], metric_);
  if (!weights_) return data;
  Input column = *weights_;
  column.axes = {2,
                 {data.rows.count, data.rows.problems},
                 {column.matrix.column_stride, column.matrix.stride}};
  column.matrix = {column.matrix.data, column.matrix.dtype, data.rows.values.count, 1, 1};
  add_weights(call, data, copy_of(call, column, DType::float64, Use::scratch));

  Dataset weights_alone = data;
  weights_alone.weights.units = nullptr;
  const std::vector<double> totals = RowCosts(call, weights_alone).totals();
  const auto none = std::find(totals.begin(), totals.end(), 0.0);
  if (none == totals.end()) return data;
  throw ValueError(message("weights",
                           batch_.empty() ? "" : message("[", none - totals.begin(), "]"),
                           " are all 0; give some row a weight"));
}

}  // namespace nearmost
