// The scratch of one batch of queries, in one allocation that every batch of a plan reuses.
#include "search/workspace.hpp"

namespace nearmost {
namespace {

constexpr int64_t kAlignment = 256;
constexpr int64_t kLists = 3;

}  // namespace

Workspace::Workspace(Call& call, const Plan& plan, const Batch& settings)
    : queue_(call.queue()), batch_(settings), queries_(plan.batch_queries) {
  memory_ = queue_.allocate(lay_out(plan, call.traits(), nullptr), Use::lists);
  lay_out(plan, call.traits(), static_cast<char*>(memory_.get()));
}

int64_t Workspace::lay_out(const Plan& plan, const Traits& traits, char* base) {
  int64_t size = 0;
  const auto take = [&]<class T>(T*& array, int64_t count) {
    array = base != nullptr && count > 0 ? reinterpret_cast<T*>(base + size) : nullptr;
    size += round_up(count * int64_t{sizeof(T)}, kAlignment);
  };
  const auto only_on = [&](Path path, int64_t count) { return plan.path == path ? count : 0; };
  const int64_t columns = queries_ * batch_.padded_width;
  const int64_t entries = queries_ * plan.capacity;

  take(batch_.survivors.counts, kLists * queries_);
  take(batch_.best, queries_ * batch_.k);
  take(batch_.values, columns);
  take(batch_.encoded, queries_);
  const bool is_scanned = is_product_metric(batch_.formula.metric);
  take(batch_.placed, only_on(Path::direct, is_scanned ? columns : 0));
  take(batch_.entries, only_on(Path::direct, is_scanned ? 0 : entries));
  take(batch_.codes, only_on(Path::sieve, round_up(queries_, traits.query_padding) *
                                              traits.code_bytes(batch_.padded_width)));
  take(batch_.survivors.items, only_on(Path::sieve, entries));
  take(batch_.chosen.items, entries - only_on(Path::exhaustive, entries));
  take(batch_.found.items, entries);
  if (base != nullptr) {
    batch_.chosen.counts = batch_.survivors.counts + queries_;
    batch_.found.counts = batch_.chosen.counts + queries_;
  }
  batch_.survivors.capacity = batch_.chosen.capacity = batch_.found.capacity =
      static_cast<uint32_t>(plan.capacity);
  return size;
}

const Batch& Workspace::start(const Matrix& queries, Selection selection) {
  batch_.queries = selection;
  queue_.fill(batch_.survivors.counts, 0, kLists * queries_ * int64_t{sizeof(uint32_t)});
  queue_.fill(batch_.best, 0xFF, selection.count * batch_.k * int64_t{sizeof(Neighbor)});
  queue_.convert(
      {queries, selection, batch_.values, DType::float64, batch_.padded_width, batch_.status});
  return batch_;
}

}  // namespace nearmost
