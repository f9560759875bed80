// An index from another library's file: its rows, labels and lowest links, under levels of our own.
#include "index/import.hpp"

#include <algorithm>

#include "graph/build.hpp"
#include "runtime/afar.hpp"
#include "storage/foreign.hpp"

namespace nearmost {
namespace {

ForeignIndex parse(const Source& source, const CallOptions& options) {
  Call call(backend_of(Memory::host()), options, source.size());
  if (auto index = read_hnswlib(call, source)) return std::move(*index);
  if (auto index = read_faiss(call, source)) return std::move(*index);
  throw FormatError(source.name() +
                    " is not an index file of nearmost, hnswlib or FAISS, or its start is damaged");
}

/// FAISS is made to compare directions by products of unit rows.
Metric metric_for(const ForeignIndex& index, const Source& source, const std::string& asked) {
  if (asked.empty() && index.metric) return *index.metric;
  if (asked.empty()) {
    throw ValueError(source.name() +
                     " is hnswlib's, which does not record its metric; pass the metric that it was "
                     "built with: l2, ip or cosine");
  }
  const Metric metric = lower_case(asked) == "l2" ? Metric::sqeuclidean : parse_metric(asked);
  const Metric recorded = index.metric.value_or(metric);
  if (metric == index.metric || (!index.metric && is_product_metric(metric)) ||
      (is_euclidean(metric) && is_euclidean(recorded)) ||
      (metric == Metric::cosine && recorded == Metric::dot))
    return metric;
  throw ValueError(message("metric is '", asked, "' but ", source.name(), " was built for ",
                           index.metric ? name_of(*index.metric) : "l2, ip or cosine"));
}

/// A deleted row may have kept the id of one that replaced it, and then loses that.
void check_ids(std::vector<int64_t>& all, const Removals& deleted, const Source& source) {
  std::vector<int64_t> ids;
  for (const int64_t row : deleted.list_rest(std::ssize(all))) ids.push_back(all[row]);
  if (const auto least = std::ranges::min_element(ids); least != ids.end() && *least < 0) {
    throw FormatError(message(source.name(), " has the id ", *least, " (or ",
                              static_cast<uint64_t>(*least),
                              "); nearmost's ids are from 0 to 2^63 - 1"));
  }
  if (const auto repeat = first_repeat(ids))
    throw FormatError(
        message(source.name(), " has the id ", *repeat,
                " more than once; give each row an id of its own, and save it again"));
  if (deleted.count() == 0) return;
  IdMap staying;
  staying.put(ids, 0, [](int64_t /*row*/, int64_t /*earlier*/) {});
  for (int64_t row = 0; row < std::ssize(all); ++row) {
    if (!deleted.has(row)) continue;
    all[row] = std::max<int64_t>(all[row], -1);
    staying.find({&all[row], 1}, [&](std::size_t /*place*/, int64_t /*other*/) { all[row] = -1; });
  }
}

/// `rows` is on the call's device.
void read_rows(Call& call, const ForeignIndex& index, const Removals& deleted, const Source& source,
               float* rows) {
  const int64_t step = divide_up(kFilePieceBytes, index.row_step);
  std::vector<float> piece;
  for (int64_t first = 0; first < index.count; first += step) {
    const Matrix some{nullptr, DType::float32, std::min(step, index.count - first), index.width,
                      index.row_step / 4};
    piece.resize((some.count - 1) * some.stride + some.width);
    source.read(index.first_row + first * index.row_step, piece.data(), 4 * std::ssize(piece));
    for (int64_t row = 0; row < some.count; ++row) {
      float* values = &piece[row * some.stride];
      if (deleted.has(first + row))
        std::replace_if(
            values, values + some.width, [](float value) { return !std::isfinite(value); }, 0);
    }
    Input input{"data", some, Memory::host()};
    input.matrix.data = piece.data();
    copy_into(call, input, DType::float32, rows + first * index.width);
    call.advance(static_cast<double>(index.first_row + first * index.row_step));
  }
}

}  // namespace

std::shared_ptr<IndexState> import_index(const Source& source, const LoadOptions& options) {
  ForeignIndex index = parse(source, options.call);
  if (options.mmap)
    throw ValueError("mmap is set but " + source.name() +
                     " is another library's; load it, save it, and map that file");
  const Metric metric = metric_for(index, source, options.metric);
  if (index.p && !(*index.p >= 1))
    throw FormatError(message(source.name(), " uses the Lp metric with p = ", *index.p,
                              "; nearmost needs at least 1"));
  const Formula formula = formula_of(metric, index.p);
  Removals deleted;
  deleted.add(index.deleted);
  if (index.ids) check_ids(*index.ids, deleted, source);

  Job job = Table::job_for(
      {"data", {nullptr, DType::float32, index.count, index.width}, Memory::host()}, formula);
  job.total = source.size();
  return IndexState::make(options.call, job, [&](Call& call) {
    Version version{
        {.backend = &call.backend(),
         .metric = metric,
         .formula = formula,
         .graph_row_bytes = index.degree > 0 ? graph_row_bytes(index.width, index.degree) : 0}};
    Table& table = version.table;
    const Resident rows = room_for_rows(call, {nullptr, DType::float32, index.count, index.width},
                                        table.beside_row(call, index.width), Use::kept);
    at_rows(call, rows.matrix, [&](Call& writer, const Matrix& near) {
      read_rows(writer, index, deleted, source, static_cast<float*>(rows.owner.get()));
      check_rows(writer, {source.name(), near}, formula.metric);
    });
    table.rows = {rows, true};
    table.register_rows(call, 0, {index.ids});
    table.remove_rows(index.deleted);
    if (index.degree > 0) {
      Call step(call, call.backend());
      const int degree =
          static_cast<int>(std::clamp<int64_t>(index.degree, kSmallestDegree, kLargestDegree));
      const Topology topology = build_over_imported(step, table.matrix(), formula, degree,
                                                    {.links = index.links, .degree = index.degree});
      version.linked = {
          {step, table.count(), topology, encode_nodes(step, table.matrix(), formula.metric)},
          degree};
      version.linked->is_imported = true;
      table.seal();
    }
    tidy(call, version);
    call.stats().path = "import";
    return version;
  });
}

}  // namespace nearmost
