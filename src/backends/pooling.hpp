// Pooling, as kernels see it.
#pragma once

#include <cmath>

#include "backends/maps.hpp"
#include "nearmost/ops.hpp"

namespace nearmost {

/// One column's running result. Kept in float64, and for float64 tokens compensated too.
template <class T>
struct Pooled {
  NEARMOST_SHARED static void add(double& sum, double& lost, double term) {
    if constexpr (std::is_same_v<T, double>) {
      const double next = sum + (term + lost);
      lost = fabs(next) < kInfinity ? (term + lost) - (next - sum) : 0;
      sum = next;
    } else {
      sum += term;
    }
  }

  /// NaN wins, as in PyTorch.
  NEARMOST_SHARED static double most(double best, double value) {
    return value > best || value != value ? value : best;
  }
};

/// How the tokens of one row count. Ranks start at 1 and pass over masked tokens.
class TokenWeights {
 public:
  NEARMOST_SHARED TokenWeights(PoolMode mode, bool normalize, int64_t count)
      : mode_(mode), count_(count) {
    const auto tokens = static_cast<double>(count);
    if (count == 0 || mode == PoolMode::max || mode == PoolMode::cls || mode == PoolMode::last)
      return;
    const double total = mode == PoolMode::weighted_mean ? tokens * (tokens + 1) / 2 : tokens;
    // A power of two keeps the sum from overflowing, and rounds nothing.
    unit_ = scalbn(1.0, -ilogb(total) - 1);
    divisor_ = (mode == PoolMode::mean_sqrt_len && !normalize ? sqrt(tokens) : total) * unit_;
  }

  /// A token of weight 0 is not read.
  NEARMOST_SHARED double of(int64_t rank) const {
    if (mode_ == PoolMode::cls) return rank == 1 ? 1 : 0;
    if (mode_ == PoolMode::last) return rank == count_ ? 1 : 0;
    return mode_ == PoolMode::weighted_mean ? static_cast<double>(rank) * unit_ : unit_;
  }

  NEARMOST_SHARED double start() const {
    return mode_ == PoolMode::max && count_ > 0 ? -kInfinity : 0;
  }
  NEARMOST_SHARED double finish(double pooled) const { return pooled / divisor_; }

 private:
  PoolMode mode_;
  int64_t count_;
  double unit_ = 1;
  double divisor_ = 1;
};

struct Pooling {
  Matrix tokens;  ///< the first row's
  int64_t batch = 0;
  int64_t batch_stride = 0;
  Matrix mask;             ///< any type and strides; its data is null if there is none
  int mask_bytes = 0;      ///< of an element
  uint64_t mask_bits = 0;  ///< those of an element that make it not zero: a float's sign does not
  PoolMode mode = PoolMode::mean;
  bool normalize = false;
  void* out = nullptr;

  template <class T>
  NEARMOST_SHARED const T* token(int64_t row, int64_t position) const {
    return tokens.row<T>(position) + row * batch_stride;
  }

  NEARMOST_SHARED bool is_kept(int64_t row, int64_t position) const {
    if (mask.data == nullptr) return true;
    const int64_t at = position * mask.column_stride;
    if (mask_bytes == 1) return mask.row<uint8_t>(row)[at] != 0;
    if (mask_bytes == 2) return (mask.row<uint16_t>(row)[at] & mask_bits) != 0;
    if (mask_bytes == 4) return (mask.row<uint32_t>(row)[at] & mask_bits) != 0;
    return (mask.row<uint64_t>(row)[at] & mask_bits) != 0;
  }
};

}  // namespace nearmost
