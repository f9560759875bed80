// The host's memory as a heap. Fresh pages cost as much as the work that is done in them, so freed
// blocks are cached.
#pragma once

#include <string_view>
#include <vector>

#include "backends/memory_pool.hpp"

namespace nearmost::cpu {

/// The value of the first "name: value" line of one of the kernel's tables, or nothing.
std::string system_fact(const char* table, std::string_view name);

int64_t available_bytes();

class HostHeap : public Heap {
 public:
  ~HostHeap() override { HostHeap::trim(0); }

  int64_t size_for(int64_t bytes) const override;
  void* allocate(const Block& wanted) override;
  void release(const Block& block) override;
  int64_t held_bytes() override { return held_; }
  void trim(int64_t most_held) override;
  int64_t free_bytes() override { return available_bytes(); }
  void wait() override {}
  bool is_stream_ordered() const override { return false; }

 private:
  /// A block in use for a smaller request.
  struct Loan {
    Block whole;
    int64_t used;
  };

  void give_back(const Block& block);

  std::vector<Block> cached_;  ///< the longest idle first
  std::vector<Loan> loans_;
  int64_t held_ = 0;
};

/// The one that all of the CPU's variants share.
MemoryPool& host_pool();

}  // namespace nearmost::cpu
