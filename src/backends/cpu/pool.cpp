// pool: one vector for each row of tokens.
#include <algorithm>
#include <vector>

#include "backends/cpu/queue.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/pool.cpp"
#include <hwy/foreach_target.h>  // must come before highway.h
#include <hwy/highway.h>

#include "backends/cpu/norms-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace nearmost::cpu::HWY_NAMESPACE {

template <class Value>
void pool_token(bool is_max, const Value* HWY_RESTRICT token, double weight, int64_t width,
                double* HWY_RESTRICT pooled, double* HWY_RESTRICT lost) {
  if (is_max) {
    for (int64_t i = 0; i < width; ++i) pooled[i] = Pooled<Value>::most(pooled[i], token[i]);
  } else {
    for (int64_t i = 0; i < width; ++i) Pooled<Value>::add(pooled[i], lost[i], weight * token[i]);
  }
}

template <class Value>
void pool_rows(const Pooling& pooling, int64_t begin, int64_t end) {
  const int64_t width = pooling.tokens.width;
  const int64_t length = pooling.tokens.count;
  Matrix all_tokens = pooling.tokens;  // numbered by their offset, so that one reader serves all
  all_tokens.stride = 1;
  RowReader<Value> reader(all_tokens);
  std::vector<double> sums(2 * width);
  for (int64_t row = begin; row < end; ++row) {
    int64_t count = 0;
    for (int64_t position = 0; position < length; ++position)
      count += pooling.is_kept(row, position) ? 1 : 0;
    const TokenWeights weights(pooling.mode, pooling.normalize, count);
    std::fill_n(sums.begin(), width, weights.start());
    std::fill_n(sums.begin() + width, width, 0);

    for (int64_t position = 0, rank = 0; rank < count; ++position) {
      const double weight = pooling.is_kept(row, position) ? weights.of(++rank) : 0;
      if (weight == 0) continue;
      const Value* token =
          reader.read(row * pooling.batch_stride + position * pooling.tokens.stride);
      pool_token(pooling.mode == PoolMode::max, token, weight, width, sums.data(),
                 sums.data() + width);
    }

    Value* out = static_cast<Value*>(pooling.out) + row * width;
    for (int64_t i = 0; i < width; ++i) out[i] = static_cast<Value>(weights.finish(sums[i]));
    if (pooling.normalize) write_unit(out, width, products_in_range(out, out, width), out);
  }
}

}  // namespace nearmost::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace nearmost::cpu {

void CpuQueue::pool(const Pooling& pooling) {
  const auto kernel = NEARMOST_FOR_ROWS(target_.vectors, pooling.tokens.dtype, pool_rows);
  parallel(pooling.batch,
           static_cast<double>(pooling.tokens.count + 1) *
               (4 + 0.2 * static_cast<double>(pooling.tokens.width)),
           [&](int64_t begin, int64_t end) { kernel(pooling, begin, end); });
}

}  // namespace nearmost::cpu
#endif
