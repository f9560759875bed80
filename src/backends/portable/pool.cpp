// pool: lists each row's kept tokens, pools them a slab of columns to a group, and normalises.
#include "backends/portable/rows.hpp"
#include "backends/portable/totals.hpp"

namespace nearmost::portable {
namespace {

constexpr int kSlabQuads = 32;
constexpr int kSlabColumns = kSlabQuads * kQuad;
/// So many threads take turns at a column's tokens.
constexpr int kTurns = kMostThreads / kSlabQuads;
constexpr int kTokensInFlight = 4;

/// By row: how many tokens are kept, and then their positions.
struct Kept {
  uint32_t* lists;  ///< null if all are
  int64_t length;

  uint32_t* of(int64_t row) const { return lists + row * (length + 1); }
  int64_t count(int64_t row) const { return lists != nullptr ? of(row)[0] : length; }
  int64_t position(int64_t row, int64_t rank) const {
    return lists != nullptr ? of(row)[rank] : rank - 1;
  }
};

/// Each thread takes a run of the positions.
NEARMOST_KERNEL void list_kept(const Pooling& pooling, const Kept& kept) {
  auto* counts = group_array<uint32_t>(kGroupThreads);
  const int64_t row = group_number();
  const int64_t run = divide_up(kept.length, kGroupThreads);
  const int64_t first = thread_in_group() * run;
  const int64_t end = smaller(first + run, kept.length);
  uint32_t rank = 0;
  for (int64_t position = first; position < end; ++position)
    rank += pooling.is_kept(row, position) ? 1 : 0;
  counts[thread_in_group()] = rank;
  sync_group();
  rank = 0;
  for (int i = 0; i < thread_in_group(); ++i) rank += counts[i];
  for (int64_t position = first; position < end; ++position) {
    if (pooling.is_kept(row, position)) kept.of(row)[++rank] = static_cast<uint32_t>(position);
  }
  if (thread_in_group() == kGroupThreads - 1) kept.of(row)[0] = rank;
}

/// This thread's quad of columns, over its turns at the tokens.
template <class T>
Quad<double> pool_tokens(const Pooling& pooling, const Kept& kept, const TokenWeights& weights,
                         int64_t row, int64_t column, bool whole_quads) {
  const int64_t count = kept.count(row);
  const int64_t first = pooling.mode == PoolMode::last ? larger<int64_t>(count, 1) : 1;
  const int64_t last = pooling.mode == PoolMode::cls ? smaller<int64_t>(count, 1) : count;
  Quad<double> pooled{{weights.start(), weights.start(), weights.start(), weights.start()}};
  Quad<double> lost{};
  for (int64_t start = first + thread_in_group() / kSlabQuads; start <= last;
       start += kTurns * kTokensInFlight) {
    Quad<T> quads[kTokensInFlight] = {};
#pragma unroll
    for (int i = 0; i < kTokensInFlight; ++i) {
      const int64_t position = kept.position(row, smaller(start + i * kTurns, last));
      quads[i] =
          load_quad(pooling.token<T>(row, position), column, pooling.tokens.width, whole_quads);
    }
#pragma unroll
    for (int i = 0; i < kTokensInFlight; ++i) {
      if (start + i * kTurns > last) continue;
      const double weight = weights.of(start + i * kTurns);
#pragma unroll
      for (int c = 0; c < kQuad; ++c) {
        const double value = value_of(quads[i].values[c]);
        if (pooling.mode == PoolMode::max) {
          pooled.values[c] = Pooled<T>::most(pooled.values[c], value);
        } else {
          Pooled<T>::add(pooled.values[c], lost.values[c], weight * value);
        }
      }
    }
  }
  return pooled;
}

NEARMOST_KERNEL void pool_slabs(const Pooling& pooling, const Kept& kept, bool whole_quads) {
  known(pooling.mode);
  auto* parts = group_array<double>(kTurns * kSlabColumns);
  const int64_t width = pooling.tokens.width;
  const int64_t row = group_number() / divide_up(width, kSlabColumns);
  const int64_t first = group_number() % divide_up(width, kSlabColumns) * kSlabColumns;
  const TokenWeights weights(pooling.mode, pooling.normalize, kept.count(row));
  with_stored_type(known(pooling.tokens.dtype), [&](auto element) {
    using T = decltype(element);
    reinterpret_cast<Quad<double>*>(parts)[thread_in_group()] =
        pool_tokens<T>(pooling, kept, weights, row, first + thread_in_group() % kSlabQuads * kQuad,
                       known(whole_quads));
    sync_group();
    if (thread_in_group() >= kSlabColumns || first + thread_in_group() >= width) return;
    double pooled = weights.start();
    for (int turn = 0; turn < kTurns; ++turn) {
      const double part = parts[turn * kSlabColumns + thread_in_group()];
      pooled = pooling.mode == PoolMode::max ? Pooled<T>::most(pooled, part) : pooled + part;
    }
    static_cast<RealFor<T>*>(pooling.out)[row * width + first + thread_in_group()] =
        static_cast<RealFor<T>>(weights.finish(pooled));
  });
}

template <class Real>
void normalize_row(Real* row, int64_t width) {
  const Partial own = sum_in_range<Real>(true, [&](double factor) {
    double sum = 0;
    for (int64_t i = thread_in_group(); i < width; i += kGroupThreads)
      sum += (row[i] * factor) * (row[i] * factor);
    return sum;
  });
  const Scaling<Real> scaling = unit_scaling<Real>(total_of<Real>(own, Crew(kGroupThreads)));
  for (int64_t i = thread_in_group(); i < width; i += kGroupThreads)
    row[i] = scaled_by(row[i], scaling);
}

NEARMOST_KERNEL void normalize_pooled(void* out, int64_t width, bool is_float64) {
  const int64_t first = group_number() * width;
  if (known(is_float64)) return normalize_row(static_cast<double*>(out) + first, width);
  normalize_row(static_cast<float*>(out) + first, width);
}

}  // namespace

void PortableQueue::pool(const Pooling& pooling) {
  const Matrix& tokens = pooling.tokens;
  Kept kept{nullptr, tokens.count};
  Buffer lists;
  if (pooling.mask.data != nullptr) {
    lists = scratch(pooling.batch * (tokens.count + 1), kept.lists);
    launch(KERNEL(list_kept), {pooling.batch, kUsualThreads}, pooling, kept);
  }
  launch(KERNEL(pool_slabs), {pooling.batch * divide_up(tokens.width, kSlabColumns), kMostThreads},
         pooling, kept, rows_have_whole_quads(tokens) && pooling.batch_stride % kQuad == 0);
  if (!pooling.normalize) return;
  launch(KERNEL(normalize_pooled), {pooling.batch, kUsualThreads}, pooling.out, tokens.width,
         tokens.dtype == DType::float64);
}

}  // namespace nearmost::portable
