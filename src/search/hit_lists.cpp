// The hits of a range search, packed piece by piece and at last joined in the order of the queries.
#include "search/hit_lists.hpp"

#include <numeric>
#include <utility>

#include "runtime/devices.hpp"
#include "runtime/output.hpp"

namespace nearmost {
namespace {

/// `place_of(query)` says where a query's hits go.
template <class PlaceOf>
void move_hits(Call& call, const Hits& from, const Hits& to, DType dtype,
               const std::vector<QueryHits>& queries, PlaceOf place_of) {
  std::vector<HitRun> runs;
  runs.reserve(queries.size());
  for (const QueryHits& each : queries) {
    const int64_t place = place_of(each);
    for (int64_t done = 0; done < each.count; done += HitRun::kLongest)
      runs.push_back(
          {each.first + done, place + done, std::min(each.count - done, HitRun::kLongest)});
  }
  const auto on_device = call.upload(runs);
  call.queue().move_hits({from, to, dtype == DType::float64, on_device.get(), std::ssize(runs)});
}

Buffer scratch(const Call& call, int64_t bytes) {
  return call.queue().allocate(bytes, Use::scratch);
}

/// On the host the pieces are as large as the result, which no memory limit applies to.
Buffer room_for_piece(const Call& call, int64_t bytes) {
  if (call.backend().memory() != Memory::host() || !call.backend().pool().limit())
    return scratch(call, bytes);
  return std::make_shared_for_overwrite<int64_t[]>(divide_up(bytes, sizeof(int64_t)));
}

OwnedHits hits_in(auto room, const Call& call, int64_t count, DType dtype) {
  return {room(call, count * size_of(dtype)), room(call, count * int64_t{sizeof(int64_t)})};
}

}  // namespace

OwnedHits scratch_hits(const Call& call, int64_t count, DType dtype) {
  return hits_in(scratch, call, count, dtype);
}

HitLists::HitLists(Call& call, DType dtype, Memory memory)
    : call_(call), host_(call, backend_of(Memory::host())), dtype_(dtype), memory_(memory) {}

void HitLists::add(const Hits& hits, std::vector<QueryHits> queries) {
  int64_t count = 0;
  for (const QueryHits& each : queries) count += each.count;
  if (count == 0) return;
  Piece& piece = pieces_.emplace_back(Piece{hits_in(room_for_piece, call_, count, dtype_), count,
                                            call_.backend().memory(), std::move(queries)});
  int64_t end = 0;
  move_hits(call_, hits, piece.hits.view(), dtype_, piece.queries,
            [&](const QueryHits& each) { return std::exchange(end, end + each.count); });
  end = 0;
  for (QueryHits& each : piece.queries) each.first = std::exchange(end, end + each.count);

  // The host has room for what would crowd out the searches.
  bytes_ += count * (size_of(dtype_) + int64_t{sizeof(int64_t)});
  if (memory_ != piece.memory || bytes_ > call_.scratch_bytes() / 2) bring(piece, host_);
}

void HitLists::bring(Piece& piece, Call& to) {
  if (piece.memory == to.backend().memory()) return;
  OwnedHits there = hits_in(room_for_piece, to, piece.count, dtype_);
  move_bytes(call_, call_.queue(), there.distances.get(), piece.hits.distances.get(),
             piece.count * size_of(dtype_));
  move_bytes(call_, call_.queue(), there.ids.get(), piece.hits.ids.get(),
             piece.count * int64_t{sizeof(int64_t)});
  piece.hits = std::move(there);
  piece.memory = to.backend().memory();
}

RangeResult HitLists::deliver(const std::vector<int64_t>& counts) {
  std::vector<int64_t> offsets(counts.size() + 1);
  std::partial_sum(counts.begin(), counts.end(), offsets.begin() + 1);
  const Array delivered_offsets = deliver_integers(call_, offsets, memory_);
  Call& joiner = memory_ == call_.backend().memory() ? call_ : host_;
  Output distances(joiner, {offsets.back()}, dtype_, memory_);
  Output ids(joiner, {offsets.back()}, DType::int64, memory_);
  for (; !pieces_.empty(); pieces_.pop_back()) {
    Piece& piece = pieces_.back();
    bring(piece, joiner);
    move_hits(joiner, piece.hits.view(), {distances.data(), static_cast<int64_t*>(ids.data())},
              dtype_, piece.queries, [&](const QueryHits& each) { return offsets[each.query]; });
    call_.advance(0);
  }
  return {delivered_offsets, distances.deliver(), ids.deliver(), {}};
}

}  // namespace nearmost
