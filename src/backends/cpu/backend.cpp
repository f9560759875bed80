// The CPU as a device: its description, and copying.
#include "backends/backend.hpp"

#include <unistd.h>

#include <cstdlib>
#include <cstring>
#include <fstream>
#include <string>

#include "backends/cpu/queue.hpp"

namespace nearmost {
namespace cpu {
namespace {

/// The value of the first "name: value" line of one of the kernel's tables, or nothing.
std::string system_fact(const char* table, std::string_view name) {
  std::ifstream lines(table);
  for (std::string line; std::getline(lines, line);) {
    if (!line.starts_with(name)) continue;
    const auto start = line.find_first_not_of(" \t:", name.size());
    return start == std::string::npos ? "" : line.substr(start);
  }
  return "";
}

class CpuBackend final : public Backend {
 public:
  explicit CpuBackend(const Target& target) : target_(target) {}

  std::string name() const override { return "cpu"; }
  std::string variant() const override { return target_.name; }
  Memory memory() const override { return Memory::host(); }

  Traits traits() const override {
    const int threads = thread_count();
    return {.code_padding = kWordBytes,
            .query_padding = target_.int8->panel_queries,
            .batch_queries = 1536,
            .scratch_bytes = int64_t{256} << 20,
            .round_cost = 100,
            .encode_cost = 12,
            .small_job = 200'000,
            .sieve_rate = target_.sieve_rate * threads,
            .total_bytes = total_bytes_,
            .few_rows = 4,
            .row_piece = 65536,
            .tiles_take_any_strides = true,
            .uncrowded_sums = 0,
            .listing_cost = 1,
            .memory_queries = 16,
            .partition_rows = 4096,
            .walkers = threads,
            .most_breadth = 1,
            .walk_rate = 1e10};
  }

  DeviceInfo info() const override {
    DeviceInfo info;
    info.name = info.backend = "cpu";
    info.vendor = system_fact("/proc/cpuinfo", "vendor_id");
    info.model = system_fact("/proc/cpuinfo", "model name");
    info.compute_units = thread_count();
    info.total_memory = total_bytes_;
    info.free_memory =
        std::strtoll(system_fact("/proc/meminfo", "MemAvailable").c_str(), nullptr, 10) * 1024;
    info.features = {"f64", "f16", "int8", "unified_memory"};
    return info;
  }

  std::unique_ptr<Queue> open(const CudaStream& /*stream*/, Checkpoint checkpoint) override {
    return std::make_unique<CpuQueue>(target_, std::move(checkpoint));
  }

 private:
  Target target_;
  int64_t total_bytes_ = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
};

}  // namespace

Buffer CpuQueue::allocate(int64_t bytes, Use use) { return scratch_.allocate(bytes, use); }

void CpuQueue::copy(void* to, const void* from, int64_t bytes) {
  parallel(bytes, 0.1, [&](int64_t begin, int64_t end) {
    std::memcpy(static_cast<char*>(to) + begin, static_cast<const char*>(from) + begin,
                end - begin);
  });
}

void CpuQueue::fill(void* to, uint8_t value, int64_t bytes) {
  if (bytes > 0) std::memset(to, value, bytes);
}

}  // namespace cpu

Discovery discover_cpu() {
  Discovery found;
  for (const auto& target : cpu::supported_targets()) {
    found.backends.push_back(std::make_unique<cpu::CpuBackend>(target));
  }
  return found;
}

}  // namespace nearmost
