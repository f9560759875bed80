// One OpenCL or WebGPU device: the lock around its driver.
#include "backends/portable/gpu.hpp"

#include <algorithm>
#include <chrono>

#include "core/message.hpp"

namespace nearmost::portable {
namespace {

constexpr int64_t kWord = 4;
// A larger cache spares larger jobs their allocations, and is idle while others may need it.
constexpr int64_t kCacheParts = 16;

}  // namespace

class Gpu::LockedHeap final : public Heap {
 public:
  explicit LockedHeap(Gpu& gpu) : gpu_(gpu) {}

  int64_t size_for(int64_t bytes) const override { return AddressSpace::size_for(bytes); }

  void* allocate(const Block& wanted) override {
    const auto lock = gpu_.lock();
    void* address = gpu_.addresses_.allocate(wanted.bytes);
    gpu_.held_ = gpu_.addresses_.held_bytes();
    return address;
  }

  void release(const Block& block) override {
    const auto lock = gpu_.lock();
    gpu_.addresses_.release(block.data, block.bytes);
  }

  void trim(int64_t most_held) override {
    const auto lock = gpu_.lock();
    gpu_.addresses_.trim(most_held);
    gpu_.held_ = gpu_.addresses_.held_bytes();
  }

  int64_t held_bytes() override { return gpu_.held_; }
  int64_t free_bytes() override { return gpu_.free_bytes(); }
  void wait() override {}
  bool is_stream_ordered() const override { return false; }

 private:
  Gpu& gpu_;
};

class Gpu::LockedMark final : public Mark {
 public:
  LockedMark(Gpu& gpu, std::shared_ptr<Mark> mark) : gpu_(gpu), mark_(std::move(mark)) {}

  bool is_done() const override {
    const auto lock = gpu_.lock();
    return mark_->is_done();
  }

  void wait() const override {
    const auto lock = gpu_.lock();
    mark_->wait();
  }

  double seconds_since(const Mark& earlier) const override {
    const auto lock = gpu_.lock();
    return mark_->seconds_since(*static_cast<const LockedMark&>(earlier).mark_);
  }

 private:
  Gpu& gpu_;
  std::shared_ptr<Mark> mark_;
};

class Gpu::LockedProgram final : public Program {
 public:
  LockedProgram(Gpu& gpu, std::shared_ptr<DriverProgram> program)
      : gpu_(gpu), program_(std::move(program)) {}

  const Signature& signature() const override { return program_->signature(); }

  void launch(std::span<uint64_t> words, std::span<const int64_t> sizes, const LaunchAxes& grid,
              const LaunchAxes& block, int64_t shared,
              const CudaStream& /*stream*/) const override {
    const auto lock = gpu_.lock();
    for (std::size_t i = 0; i < words.size(); ++i) {
      if (!signature().parameters[i].is_pointer) continue;
      const std::span<const Page> pages = gpu_.addresses_.pages_at(words[i]);
      if (pages.size() != 1 || offset_of(words[i]) != 0) {
        throw ValueError(message("argument ", i, " is not one buffer of ", gpu_.name_,
                                 "; pass a whole array of at most ",
                                 int64_t{1} << gpu_.hardware().page_bits, " bytes"));
      }
      words[i] = reinterpret_cast<uintptr_t>(pages[0]);
    }
    program_->launch(words, sizes, grid, block, shared);
  }

 private:
  Gpu& gpu_;
  std::shared_ptr<DriverProgram> program_;
};

Gpu::Gpu(std::string name, std::unique_ptr<Driver> driver)
    : name_(std::move(name)),
      driver_(std::move(driver)),
      addresses_(*driver_),
      launcher_(*driver_, addresses_),
      pool_(name_, std::make_unique<LockedHeap>(*this),
            hardware().info.total_memory / kCacheParts) {
  pool_.guard_forks();
}

std::unique_lock<std::mutex> Gpu::lock() {
  // A driver's threads do not survive a fork, and waiting for them would never end.
  if (finder_ != getpid())
    throw DeviceError(name_ + " cannot be used in a forked process; start the process by spawning");
  std::unique_lock held(mutex_);
  if (!has_started_) driver_->start();
  has_started_ = true;
  return held;
}

int64_t Gpu::scratch_bytes() const {
  constexpr int64_t kLeast = int64_t{32} << 20;
  const int64_t most = std::min(int64_t{1} << hardware().page_bits, int64_t{1} << 29) / 2;
  return pool_.scratch_bytes(hardware().is_software
                                 ? kLeast
                                 : std::clamp(hardware().info.total_memory / 32, kLeast, most));
}

void Gpu::launch(const translator::Request& request, int64_t groups, double work) {
  const auto held = lock();
  launcher_.launch(request, groups, work);
}

int64_t Gpu::loops_cut_short(bool looks) {
  if (!looks || !hardware().most_turns || !has_started_) return loops_cut_short_;
  const auto held = lock();
  return loops_cut_short_ += driver_->was_cut_short() ? 1 : 0;
}

template <class Move>
void Gpu::transfer(Direction direction, const void* address, int64_t bytes, Move move) {
  // A shorter copy's time is mostly that of the work before it.
  constexpr int64_t kShortestTimed = int64_t{1} << 20;
  const int64_t page_bytes = int64_t{1} << hardware().page_bits;
  const auto first = reinterpret_cast<uintptr_t>(address);
  std::unique_lock held = lock();
  if (bytes >= kShortestTimed) driver_->finish();
  const auto start = std::chrono::steady_clock::now();
  for (int64_t done = 0; done < bytes;) {
    const int64_t offset = offset_of(first + done);
    const int64_t count = std::min(bytes - done, page_bytes - offset % page_bytes);
    move(addresses_.pages_at(first)[offset / page_bytes], offset % page_bytes, done, count);
    done += count;
  }
  const std::chrono::duration<double> taken = std::chrono::steady_clock::now() - start;
  held.unlock();
  pool_.note_copy(direction, bytes, bytes >= kShortestTimed ? taken.count() : 0);
}

void Gpu::write(void* to, const void* from, int64_t bytes) {
  transfer(Direction::upload, to, bytes,
           [&](Page page, int64_t offset, int64_t done, int64_t count) {
             driver_->write(page, offset, static_cast<const char*>(from) + done, count);
           });
}

void Gpu::read(void* to, const void* from, int64_t bytes) {
  transfer(Direction::download, from, bytes,
           [&](Page page, int64_t offset, int64_t done, int64_t count) {
             char* target = static_cast<char*>(to) + done;
             if ((offset | count) % kWord == 0) return driver_->read(page, offset, target, count);
             std::vector<char> words(round_up(offset % kWord + count, kWord));
             driver_->read(page, offset - offset % kWord, words.data(), std::ssize(words));
             std::copy_n(&words[offset % kWord], count, target);
           });
}

void Gpu::flush() {
  if (!has_started_) return;
  const auto held = lock();
  driver_->flush();
}

void Gpu::finish() {
  if (!has_started_) return;
  const auto held = lock();
  driver_->finish();
}

std::shared_ptr<Mark> Gpu::mark() {
  const auto held = lock();
  return std::make_shared<LockedMark>(*this, driver_->mark());
}

std::shared_ptr<Program> Gpu::compile(std::string_view source, std::string_view name,
                                      const std::vector<std::string>& options) {
  const auto held = lock();
  return std::make_shared<LockedProgram>(*this, driver_->compile(source, name, options));
}

}  // namespace nearmost::portable
