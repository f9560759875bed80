// What OpenCL and WebGPU each supply: buffers, a compiler and one queue. All else is shared.
#pragma once

#include <optional>

#include "backends/backend.hpp"
#include "backends/translator/language.hpp"

namespace nearmost::portable {

/// A driver's handle of one buffer. A larger allocation has several.
using Page = void*;

/// What is known of a device before it is started.
struct Hardware {
  DeviceInfo info;    ///< but for its name, free memory and variants
  std::string route;  ///< the name by which it can also be asked for, if any
  bool is_software = false;
  bool is_integrated = false;
  bool has_float64 = false;
  bool has_byte_products = false;
  double multiply_rate = 0;  ///< float32 multiply-adds a second in a tile, roughly
  int page_bits = 0;         ///< at most 32
  int most_buffers = 0;      ///< that one kernel may have
  /// How many turns all of a thread's loops may take together, where a driver limits that.
  std::optional<int64_t> most_turns{};

  /// About how many threads fill it.
  int64_t busy_threads() const {
    constexpr double kRatePerThread = 5e7;
    return larger(static_cast<int64_t>(multiply_rate / kRatePerThread), int64_t{1024});
  }
};

/// A user's kernel. Its arguments are a page for each pointer, and the bits of each number.
class DriverProgram {
 public:
  virtual ~DriverProgram() = default;

  virtual const Signature& signature() const = 0;
  virtual void launch(std::span<const uint64_t> words, std::span<const int64_t> sizes,
                      const LaunchAxes& grid, const LaunchAxes& block, int64_t shared) = 0;
};

/// Only one thread at a time uses it, or anything that it made. A failure is a DeviceError.
class Driver {
 public:
  Driver() = default;
  Driver(const Driver&) = delete;
  Driver& operator=(const Driver&) = delete;
  virtual ~Driver() = default;

  virtual const Hardware& hardware() const = 0;
  virtual const translator::Language& language() const = 0;
  /// Before any of what follows.
  virtual void start() = 0;

  /// Null if there is no room.
  virtual Page allocate(int64_t bytes) = 0;
  /// Work that is queued may still use it.
  virtual void release(Page page) = 0;
  /// Whole words, in the queue's order. The host's side is done with on return.
  virtual void write(Page page, int64_t offset, const void* from, int64_t bytes) = 0;
  virtual void read(Page page, int64_t offset, void* to, int64_t bytes) = 0;

  /// What `language().program` gave for these bindings.
  virtual std::shared_ptr<void> build(const std::string& source,
                                      std::span<const translator::Binding> bindings) = 0;
  virtual void dispatch(void* program, std::span<const Page> pages, std::span<const uint32_t> words,
                        int64_t groups, int threads) = 0;
  virtual std::shared_ptr<DriverProgram> compile(std::string_view source, std::string_view name,
                                                 const std::vector<std::string>& options) = 0;

  /// Starts what is queued.
  virtual void flush() = 0;
  virtual void finish() = 0;
  virtual std::shared_ptr<Mark> mark() = 0;
  /// Whether it ended a loop at `most_turns` since this was last asked. It waits for the queue.
  virtual bool was_cut_short() { return false; }
};

/// Why a device with these limits cannot run the kernels. Empty if it can.
std::string why_too_small(const std::string& model, int64_t most_threads, int64_t group_bytes);

/// Makes devices of the drivers, numbered with real GPUs first.
void add_devices(Memory::Kind kind, std::vector<std::unique_ptr<Driver>> drivers, Discovery& found);

}  // namespace nearmost::portable
