// A device's memory pool, and arrays that stay on a device.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "nearmost/array.hpp"
#include "nearmost/call.hpp"

namespace nearmost {

/// What a pool does with memory that is freed.
enum class MemoryPolicy : std::uint8_t {
  adaptive,      ///< keeps some for the next call, and less as the device fills up
  conservative,  ///< gives it all back by the end of each call
  aggressive,    ///< keeps it all, until `trim` or the limit
};

MemoryPolicy parse_memory_policy(std::string_view name);
std::string_view name_of(MemoryPolicy policy);

/// In bytes, since the process began.
struct MemoryStats {
  std::int64_t in_use = 0;
  std::int64_t cached = 0;
  std::int64_t peak = 0;  ///< of `in_use`
  std::int64_t allocations = 0;
  std::int64_t hits = 0;  ///< allocations that took no new memory from the system
  std::int64_t uploaded = 0;
  std::int64_t downloaded = 0;
  /// Bytes a second, over the copies that are large enough to time; 0 before the first.
  double upload_bandwidth = 0;
  double download_bandwidth = 0;

  double hit_rate() const {
    return allocations > 0 ? static_cast<double>(hits) / static_cast<double>(allocations) : 0;
  }
};

class MemoryPool;

/// The pool from which nearmost takes all of its memory on one device.
class DeviceMemory {
 public:
  explicit DeviceMemory(std::string_view device);

  /// Of what is in use and cached together. Search, k-means and `pairwise` stream host rows that do
  /// not fit. Any other allocation beyond it throws DeviceError.
  std::optional<std::int64_t> limit() const;
  void set_limit(std::optional<std::int64_t> bytes);
  MemoryPolicy policy() const;
  void set_policy(MemoryPolicy policy);

  MemoryStats stats() const;
  /// Gives back what is cached.
  void trim();

 private:
  MemoryPool* pool_;
};

/// On the options' device, or the default one. Here "auto" is the fastest device. It is ready in
/// the order of the options' stream, or with `wait` for any.
Array empty(const Shape& shape, DType dtype = DType::float32, const CallOptions& options = {});

/// A dense copy on that device. A GPU's array stays on its GPU unless a device is named.
Array asarray(const ArrayView& array, const CallOptions& options = {});

/// Between arrays of one shape and type, in any memories, in the order of the options' stream. It
/// returns once the host's side is done with; a copy within a GPU is only enqueued.
void copy(const OutputView& to, const ArrayView& from, const CallOptions& options = {});

}  // namespace nearmost
