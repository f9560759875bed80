// topk: the k best scores of each row.
//
// A long row is cut into groups. Its k best scores lie in the k groups whose own best are best, so
// one pass at the speed of memory leaves two short problems, whatever the order of the scores.
#include <algorithm>
#include <bit>
#include <cmath>

#include "core/element.hpp"
#include "core/message.hpp"
#include "nearmost/error.hpp"
#include "nearmost/ops.hpp"
#include "ops/operation.hpp"

namespace nearmost {
namespace {

constexpr int kLeastGroupShift = 4;
constexpr int64_t kScratchBytes = int64_t{224} << 20;
// A larger k is found this many ranks at a time, which bounds both scratch and the time to stop.
constexpr int64_t kSlice = int64_t{1} << 21;
// A back end may sort each result with its key, and need as much again to do so.
constexpr int64_t kBytesPerResult = 2 * sizeof(Neighbor) + sizeof(int64_t);

/// Groups of 2^shift columns make both short problems about sqrt(width * k) long. 0 for no groups.
int group_shift_for(int64_t width, int64_t k) {
  constexpr int64_t kShortestRow = 1024;
  if (k == 0 || k > kSlice || width < kShortestRow || width / k < 4 << kLeastGroupShift) return 0;
  return std::max(std::bit_width<uint64_t>(width / k) / 2, kLeastGroupShift);
}

void select_rows(Call& call, Top top) {
  if (top.group_shift == 0) return call.queue().top(top);
  const Matrix& scores = top.scores;
  const DType dtype = result_type(scores.dtype);
  GroupBest groups{scores, top.largest, int64_t{1} << top.group_shift};
  const Buffer best =
      call.queue().allocate(scores.count * groups.groups() * size_of(dtype), Use::scratch);
  const auto chosen = call.allocate<int64_t>(scores.count * top.k, Use::scratch);
  groups.best = best.get();
  call.queue().group_best(groups);
  call.queue().top({.scores = {best.get(), dtype, scores.count, groups.groups(), groups.groups()},
                    .largest = top.largest,
                    .k = top.k,
                    .columns = chosen.get(),
                    .places = top.k,
                    .stride = top.k});
  top.groups = chosen.get();
  call.queue().top(top);
}

}  // namespace

TopkResult topk(const ArrayView& scores, int64_t k, const TopkOptions& options) {
  check_has_axis("scores", scores);
  if (k < 0) throw ValueError(message("k is ", k, "; ask for 0 scores or more"));
  const Input input = input_of("scores", scores);
  const int64_t count = k > 0 ? input.matrix.count : 0;
  const int64_t filled = std::min(k, input.matrix.width);
  const int shift = group_shift_for(input.matrix.width, filled);
  const int64_t row_bytes =
      (std::min(filled, kSlice) + 1) * kBytesPerResult +
      (shift > 0 ? (input.matrix.width >> shift) * size_of(result_type(scores.dtype)) : 0);
  const int64_t batch = std::max<int64_t>(kScratchBytes / row_bytes, 1);
  const DType dtype = result_type(scores.dtype);
  Shape shape = scores.shape;
  shape.back() = k;

  TopkResult result;
  run_on_device(options.call, job_over({&scores}), [&](Call& call) {
    Output values(call, shape, dtype, scores.memory);
    Output indices(call, shape, DType::int64, scores.memory);
    const Resident rows = borrow(call, input, stored_as(scores.dtype), Use::scratch);
    for (int64_t first = 0; first < count; first += batch) {
      for (int64_t rank = 0; rank == 0 || rank < filled; rank += kSlice) {
        const int64_t place = first * k + rank;
        select_rows(call, {.scores = rows.matrix.slice(first, std::min(batch, count - first)),
                           .largest = options.largest,
                           .k = std::min(filled - rank, kSlice),
                           .group_shift = shift,
                           .values = static_cast<char*>(values.data()) + place * size_of(dtype),
                           .columns = static_cast<int64_t*>(indices.data()) + place,
                           .places = rank + kSlice < filled ? kSlice : k - rank,
                           .stride = k,
                           .continues = rank > 0});
      }
    }
    call.stats().path = shift > 0 ? "groups" : "rows";
    result = {values.deliver(), indices.deliver()};
  });
  return result;
}

}  // namespace nearmost
