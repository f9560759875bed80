// One OpenCL or WebGPU device, which any number of threads may use. Its variants share it.
#pragma once

#include <unistd.h>

#include <atomic>
#include <mutex>

#include "backends/portable/launcher.hpp"

namespace nearmost::portable {

class Gpu {
 public:
  Gpu(std::string name, std::unique_ptr<Driver> driver);

  const std::string& name() const { return name_; }
  const Hardware& hardware() const { return driver_->hardware(); }
  bool has_strict_floats() const { return driver_->language().has_strict_floats(); }
  bool has_started() const { return has_started_; }
  MemoryPool& pool() { return pool_; }
  /// What one step may take.
  int64_t scratch_bytes() const;
  /// Neither kind of driver knows what other programs use.
  int64_t free_bytes() const { return hardware().info.total_memory - held_; }

  void launch(const translator::Request& request, int64_t groups, double work);
  /// How often the driver has ended a loop early: so far as is known, or with `looks` by now.
  int64_t loops_cut_short(bool looks);
  /// Whole words.
  void write(void* to, const void* from, int64_t bytes);
  void read(void* to, const void* from, int64_t bytes);
  void flush();
  void finish();
  std::shared_ptr<Mark> mark();
  std::shared_ptr<Program> compile(std::string_view source, std::string_view name,
                                   const std::vector<std::string>& options);

 private:
  class LockedHeap;
  class LockedMark;
  class LockedProgram;

  /// Starts the driver, if no thread has.
  std::unique_lock<std::mutex> lock();
  /// Calls `move(page, offset, done, count)` for each part of a range that is in one page.
  template <class Move>
  void transfer(Direction direction, const void* address, int64_t bytes, Move move);

  std::string name_;
  std::unique_ptr<Driver> driver_;
  std::mutex mutex_;
  pid_t finder_ = getpid();  ///< the process that loaded the driver
  std::atomic<bool> has_started_ = false;
  std::atomic<int64_t> held_ = 0;
  std::atomic<int64_t> loops_cut_short_ = 0;
  AddressSpace addresses_;
  Launcher launcher_;
  MemoryPool pool_;
};

}  // namespace nearmost::portable
