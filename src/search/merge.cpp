// merge: each query's nearest rows among several shards' results.
#include "core/element.hpp"
#include "core/message.hpp"
#include "nearmost/error.hpp"
#include "nearmost/search.hpp"
#include "runtime/choice.hpp"
#include "runtime/output.hpp"
#include "runtime/staging.hpp"

namespace nearmost {
namespace {

void check_result(const ResultView& result, std::size_t place, const Shape& first) {
  const Shape& shape = result.distances.shape;
  if (shape != result.ids.shape || shape.empty() || shape.size() > 2) {
    throw ValueError(message("results[", place, "] has distances of shape ", describe(shape),
                             " and ids of shape ", describe(result.ids.shape),
                             "; both must be [queries, k], or [k] for one query"));
  }
  if (shape.size() != first.size() || (shape.size() == 2 && shape[0] != first[0])) {
    throw ValueError(message("results[", place, "] has shape ", describe(shape),
                             " but results[0] has shape ", describe(first),
                             "; all must answer the same queries"));
  }
  if (!is_integer(result.ids.dtype) && result.ids.size() > 0) {
    throw TypeError(message("results[", place, "] has ids of ", name_of(result.ids.dtype),
                            "; pass pairs of (distances, integer ids)"));
  }
}

}  // namespace

SearchResult merge(std::span<const ResultView> results, int64_t k, const CallOptions& options) {
  if (results.empty()) throw ValueError("results is empty; pass at least one search's result");
  if (k < 1) throw ValueError(message("k is ", k, "; ask for at least 1 neighbour"));
  Shape shape = results[0].distances.shape;
  const Memory memory = results[0].distances.memory;
  DType dtype = DType::float32;
  std::vector<Shard> shards;
  int64_t places = 0;
  for (std::size_t place = 0; place < results.size(); ++place) {
    check_result(results[place], place, shape);
    dtype = result_type(dtype, results[place].distances.dtype);
    shards.push_back({places, results[place].ids.shape.back()});
    places += results[place].ids.size();
  }
  shape.back() = k;
  const int64_t queries = shape.size() == 2 ? shape[0] : 1;

  SearchResult merged;
  merged.stats = run_on_device(options, {.memory = memory, .total = queries}, [&](Call& call) {
    Output distances(call, shape, dtype, memory);
    Output ids(call, shape, DType::int64, memory);
    const auto all_distances = call.allocate<double>(places, Use::scratch);
    const auto all_ids = call.allocate<int64_t>(places, Use::scratch);
    for (std::size_t i = 0; i < results.size(); ++i) {
      copy_into(call, input_of("results", results[i].distances), DType::float64,
                all_distances.get() + shards[i].first);
      copy_into(call, input_of("results", results[i].ids), DType::int64,
                all_ids.get() + shards[i].first);
    }
    const int64_t lines = queries * std::ssize(shards);
    const auto heads = call.allocate<int64_t>(lines, Use::scratch);
    call.queue().fill(heads.get(), 0, lines * int64_t{sizeof(int64_t)});
    const auto status = call.make_status();
    call.queue().merge({all_distances.get(),
                        all_ids.get(),
                        call.upload(shards).get(),
                        std::ssize(shards),
                        queries,
                        heads.get(),
                        {distances.data(), static_cast<int64_t*>(ids.data()), k, 0, k},
                        dtype == DType::float64,
                        status.get()});
    if (const uint64_t bad = Call::read(call.queue(), status.get()).first_bad_row;
        bad != Status::kNone) {
      throw ValueError(
          message("query ", bad % queries, " of results[", bad / queries,
                  "] has NaN or is not nearest first; pass distances, not similarities"));
    }
    merged.distances = distances.deliver();
    merged.ids = ids.deliver();
    call.stats().path = "merge";
  });
  return merged;
}

}  // namespace nearmost
