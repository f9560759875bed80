// OpenCL and WebGPU devices as back ends.
#include <algorithm>

#include "backends/portable/queue.hpp"
#include "core/message.hpp"

namespace nearmost::portable {
namespace {

class PortableBackend final : public Backend {
 public:
  PortableBackend(std::shared_ptr<Gpu> gpu, Memory memory, bool has_float64)
      : gpu_(std::move(gpu)), memory_(memory), floats_{has_float64, gpu_->has_strict_floats()} {}

  std::string name() const override { return gpu_->name(); }
  std::string variant() const override { return floats_.has_float64 ? "f64" : "no_f64"; }
  std::string route() const override { return gpu_->hardware().route; }
  Memory memory() const override { return memory_; }

  Traits traits() const override {
    const Hardware& hardware = gpu_->hardware();
    const bool is_software = hardware.is_software;
    return {.code_padding = kColumnPadding,
            .query_padding = kTileRows,
            .batch_queries = is_software ? 2048 : 16384,
            .scratch_bytes = gpu_->scratch_bytes(),
            .round_cost = is_software ? 2000 : 100'000,
            .encode_cost = 6,
            .small_job = is_software ? 125'000 : 30'000'000,
            .sieve_rate = sieve_rate(),
            .total_bytes = hardware.info.total_memory,
            .few_rows = 4,
            .row_piece = kRowPiece,
            .tiles_take_any_strides = false,
            .uncrowded_sums = is_software ? 0 : 32768,
            .listing_cost = 1.25,
            .memory_queries = 16,
            .partition_rows = is_software ? 4096 : 1 << 15,
            .walkers = hardware.busy_threads() / 64,
            .most_breadth = 2,
            .walk_rate = is_software ? 2e7 : 3e8,
            .widest_tile = 1 << 17,
            .has_exact_float32 = false};
  }

  Rates rates() const override {
    const Hardware& hardware = gpu_->hardware();
    const double multiplied = 1 / hardware.multiply_rate;
    const double wide = floats_.has_float64 ? multiplied : 8 * multiplied;
    return {.together = {.steps = 5e-5,
                         .streamed = 5 * multiplied,
                         .encoded = 200 * wide,
                         .sieved = 1 / sieve_rate(),
                         .multiplied = multiplied,
                         .measured = 50 * wide,
                         .ranked = 5e4 * multiplied},
            .link = 5e9,
            .start_seconds = gpu_->has_started() ? 0 : kSecondsToCompile,
            .is_software = hardware.is_software,
            .is_integrated = hardware.is_integrated,
            .has_float64 = floats_.has_float64};
  }

  DeviceInfo info() const override {
    const Hardware& hardware = gpu_->hardware();
    DeviceInfo info = hardware.info;
    info.name = name();
    info.free_memory = gpu_->free_bytes();
    if (floats_.has_float64) info.features.emplace_back("f64");
    info.features.emplace_back("f16");
    if (hardware.has_byte_products) info.features.emplace_back("int8");
    if (hardware.is_integrated || hardware.is_software)
      info.features.emplace_back("unified_memory");
    if (hardware.is_software) info.features.emplace_back("software");
    return info;
  }

  std::unique_ptr<Queue> open(const CudaStream& /*stream*/, Checkpoint checkpoint) override {
    return std::make_unique<PortableQueue>(*gpu_, floats_, std::move(checkpoint));
  }

  MemoryPool& pool() const override { return gpu_->pool(); }
  std::shared_ptr<void> make_stream() override { return nullptr; }
  void synchronize() override { gpu_->finish(); }

  std::shared_ptr<Program> compile(std::string_view source, std::string_view name,
                                   const std::vector<std::string>& options) override {
    return gpu_->compile(source, name, options);
  }
  std::span<const BuiltIn> built_in() const override { return built_in_portable(); }

 private:
  /// Of starting the device and building a first call's programs.
  static constexpr double kSecondsToCompile = 2;

  double sieve_rate() const {
    return gpu_->hardware().multiply_rate * (gpu_->hardware().has_byte_products ? 3 : 1);
  }

  std::shared_ptr<Gpu> gpu_;
  Memory memory_;
  translator::Floats floats_;
};

}  // namespace

PortableQueue::~PortableQueue() {
  try {
    gpu_.flush();
  } catch (const DeviceError&) {
    // The next call that uses the device says so.
  }
}

void PortableQueue::check_loops() {
  if (gpu_.loops_cut_short(true) == loops_cut_short_) return;
  throw DeviceError(
      gpu_.hardware().info.model +
      " ends a kernel's loops after 65,535 turns, which is too few for this call; use the CPU");
}

void PortableQueue::wait() {
  gpu_.finish();
  check_loops();
}

std::function<double()> PortableQueue::stop_clock() {
  check_loops();
  return [start = started_, stop = mark()] {
    stop->wait();
    return stop->seconds_since(*start);
  };
}

std::string why_too_small(const std::string& model, int64_t most_threads, int64_t group_bytes) {
  if (most_threads >= kMostThreads && group_bytes >= kGroupBytes) return {};
  return message(model, " has groups of ", most_threads, " threads and ", group_bytes,
                 " bytes; nearmost needs ", kMostThreads, " and ", kGroupBytes);
}

void add_devices(Memory::Kind kind, std::vector<std::unique_ptr<Driver>> drivers,
                 Discovery& found) {
  std::ranges::stable_partition(drivers,
                                [](const auto& driver) { return !driver->hardware().is_software; });
  int index = 0;
  for (auto& driver : drivers) {
    const Memory memory{kind, index++};
    const auto gpu = std::make_shared<Gpu>(name_of(memory), std::move(driver));
    if (gpu->hardware().has_float64)
      found.backends.push_back(std::make_unique<PortableBackend>(gpu, memory, true));
    found.backends.push_back(std::make_unique<PortableBackend>(gpu, memory, false));
  }
}

}  // namespace nearmost::portable
