// The options that every call takes, and the figures that every call records.
#pragma once

#include <cstdint>
#include <functional>
#include <string>

#include "nearmost/array.hpp"

namespace nearmost {

/// A cudaStream_t, and the GPU that it belongs to.
struct CudaStream {
  void* handle = nullptr;
  int device = 0;
};

/// Called on the calling thread about twenty times a second, and once at the end. To stop the
/// call, throw: the exception reaches the caller and every object stays usable.
using Progress = std::function<void(std::int64_t done, std::int64_t total)>;

/// Makes a result array, in any memory. Called on the calling thread.
using Allocator = std::function<Array(const Shape& shape, DType dtype)>;

struct CallOptions {
  /// A device's name or "auto". Empty runs GPU arrays where they are, and host arrays on the
  /// default device.
  std::string device{};
  /// Orders the call after earlier work on that stream.
  CudaStream stream{};
  Progress progress{};
  /// By default results are in the same memory as the queries.
  Allocator allocate{};
  /// Makes a call that would only enqueue its work wait for it.
  bool wait = false;
  /// Told why, before "auto" leaves a GPU that failed for the CPU.
  std::function<void(const std::string&)> warn{};
};

struct Stats {
  std::string device;
  std::string variant;  ///< the set of kernels that ran
  std::string path;     ///< how most of the work was done
  double upload_seconds = 0;
  double compute_seconds = 0;
  double download_seconds = 0;
  std::int64_t rows_measured = 0;   ///< distances computed in float64, over all queries
  std::int64_t direct_queries = 0;  ///< queries for which int8 codes were too coarse
  /// Why "auto" gave up on a GPU and used the CPU. Empty if it did not.
  std::string fallback;
  std::int64_t iterations = 0;     ///< of k-means, over all starts
  std::int64_t hops = 0;           ///< nodes of a graph whose links were followed, over all queries
  std::int64_t rows_compared = 0;  ///< distances computed on those walks
  /// Whether an index that was searched was already on the device that searched it.
  bool resident = false;
  std::int64_t ef = 0;  ///< the rows that each walk kept
};

/// The figures of the last call that this thread made. If that only enqueued its work, this waits
/// for it.
const Stats& last_stats();

}  // namespace nearmost
