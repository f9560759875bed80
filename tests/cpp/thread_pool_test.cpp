// The parallel loop.
#include "backends/thread_pool.hpp"

#include <atomic>
#include <stdexcept>
#include <thread>

#include "oracle.hpp"

namespace nearmost::test {
namespace {

constexpr double kWorthSplitting = 1e4;

TEST(ParallelFor, VisitsEachItemOnceForManyCallers) {
  std::vector<std::jthread> callers(4);
  for (auto& caller : callers) {
    caller = std::jthread([] {
      for (int64_t count = 0; count < 200; ++count) {
        std::vector<int> visits(count);
        cpu::parallel_for(count, kWorthSplitting,
                          [&](int64_t begin, int64_t end) {
                            for (int64_t i = begin; i < end; ++i) ++visits[i];
                          },
                          {});
        EXPECT_EQ(visits, std::vector<int>(count, 1));
      }
    });
  }
}

TEST(ParallelFor, RethrowsFromATaskOrACheckpoint) {
  const auto last_fails = [](int64_t /*begin*/, int64_t end) {
    if (end == 1000) throw std::range_error("task");
  };
  EXPECT_THROW(cpu::parallel_for(1000, kWorthSplitting, last_fails, {}), std::range_error);

  std::atomic<int> pieces{0};
  const auto slow = [&](int64_t /*begin*/, int64_t /*end*/) {
    ++pieces;
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  };
  EXPECT_THROW(cpu::parallel_for(100'000, 1e7, slow, [] { throw std::length_error("stop"); }),
               std::length_error);
  EXPECT_LT(pieces, 100'000);
}

}  // namespace
}  // namespace nearmost::test
