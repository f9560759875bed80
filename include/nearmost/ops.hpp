// Distance matrices, top-k, pooling and the small vector operations.
//
// Results are float32, or float64 if any input is, and are in the memory of the first argument.
// `pairwise` waits for the device. The others only enqueue their work if every array is on it.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "nearmost/array.hpp"
#include "nearmost/call.hpp"
#include "nearmost/metric.hpp"

namespace nearmost {

enum class Precision : std::uint8_t {
  full,
  mixed,  ///< plain half-precision products, where the device has them
};

enum class PoolMode : std::uint8_t {
  mean,
  max,
  cls,  ///< the first token that is not masked
  last,
  mean_sqrt_len,
  weighted_mean,  ///< the i-th token that is not masked weighs i
};

Precision parse_precision(std::string_view name);
PoolMode parse_pool_mode(std::string_view name);

struct MapOptions {
  /// Takes the result, and the call then returns an empty Array. It may be an input.
  std::optional<OutputView> out{};
  CallOptions call{};
};

struct PairwiseOptions {
  Metric metric = Metric::euclidean;
  std::optional<double> p{};  ///< for minkowski: at least 1, and 2 by default
  Precision precision = Precision::full;
  /// As in MapOptions. In host memory it is filled block by block, and may exceed the GPU's.
  std::optional<OutputView> out{};
  CallOptions call{};
};

struct MatmulOptions {
  Precision precision = Precision::full;
  CallOptions call{};
};

struct PoolOptions {
  PoolMode mode = PoolMode::mean;
  bool normalize = false;
  CallOptions call{};
};

struct TopkOptions {
  bool largest = true;
  CallOptions call{};
};

struct TopkResult {
  Array values;
  Array indices;  ///< int64
};

/// The distance from each row of `a` to each row of `b`. With no `b`, that of `a` to itself, which
/// is exactly symmetric. A 1-D argument is one row, and its axis is left out of the result.
Array pairwise(const ArrayView& a, const std::optional<ArrayView>& b = std::nullopt,
               const PairwiseOptions& options = {});

/// [m, k] by [k, n]. Either may be a vector.
Array matmul(const ArrayView& a, const ArrayView& b, const MatmulOptions& options = {});

/// From tokens [batch, length, width] to [batch, width]. Only tokens whose mask is not 0 are read,
/// and a row with none gives zeros.
Array pool(const ArrayView& tokens, const std::optional<ArrayView>& mask = std::nullopt,
           const PoolOptions& options = {});

/// The k best along the last axis, best first, ties by lower index. NaN counts as the largest.
/// Unfilled places hold index -1 and the worst infinity.
TopkResult topk(const ArrayView& scores, std::int64_t k, const TopkOptions& options = {});

/// Along the last axis. A zero row stays zero.
Array normalize(const ArrayView& x, const MapOptions& options = {});
/// Along the last axis.
Array softmax(const ArrayView& x, const MapOptions& options = {});
/// Along the last axis of two arrays of one shape.
Array dot(const ArrayView& a, const ArrayView& b, const CallOptions& options = {});

Array relu(const ArrayView& x, const MapOptions& options = {});
/// Of two arrays of one shape.
Array add(const ArrayView& a, const ArrayView& b, const MapOptions& options = {});
Array scale(const ArrayView& x, double factor, const MapOptions& options = {});

}  // namespace nearmost
