// Choosing a device, its pool's policies, and the checks on a user's kernel, on stand-in GPUs.
#include <thread>

#include "oracle.hpp"
#include "stand_in.hpp"

namespace nearmost::test {
namespace {

using Runtime = WithStandIns;

constexpr int64_t kMiB = int64_t{1} << 20;

TEST(HostPool, KeepsToItsLimitWhenABlockIsLent) {
  MemoryPool pool("cpu", std::make_unique<cpu::HostHeap>(), 256 * kMiB);
  pool.set_limit(25 * kMiB);
  pool.allocate(16 * kMiB, Use::scratch, nullptr);
  const Buffer small = pool.allocate(4 * kMiB, Use::scratch, nullptr);
  const std::span bytes(static_cast<char*>(small.get()), 4 * kMiB);
  std::ranges::fill(bytes, 7);
  const Buffer large = pool.allocate(20 * kMiB, Use::scratch, nullptr);
  EXPECT_LE(pool.stats().in_use + pool.stats().cached, 25 * kMiB);
  EXPECT_EQ(std::ranges::count(bytes, 7), 4 * kMiB);
}

TEST_F(Runtime, PreferencesChooseAmongGpus) {
  other_.total_bytes *= 2;
  other_.claimed.together = {.sieved = 1e-20, .multiplied = 1e-20};
  EXPECT_EQ(device("gpu").name, gpu_.name());
  EXPECT_EQ(device("cuda", Preference::most_compute).name, gpu_.name());
  EXPECT_EQ(device("gpu", Preference::most_memory).name, other_.name());
  EXPECT_EQ(device("gpu", Preference::low_power).name, other_.name());
  EXPECT_EQ(device("auto", Preference::low_power).name, "cpu");
  EXPECT_THROW(device("cuda:5"), DeviceError);
}

TEST_F(Runtime, AutoFollowsTheRecommendation) {
  const Rows data = normal_rows(500, 8, 1);
  const auto chosen = [&] {
    std::string advised = recommend("knn", {.rows = 500, .dim = 8}).device;
    EXPECT_EQ(knn(data.view()).stats.device, advised);
    return advised;
  };
  EXPECT_EQ(chosen(), gpu_.name());
  gpu_.claimed.start_seconds = 1;
  EXPECT_EQ(chosen(), other_.name());
  other_.claimed.is_software = true;
  EXPECT_EQ(chosen(), "cpu");
  gpu_.claimed.start_seconds = 0;
  gpu_.claimed.link = 1;
  EXPECT_EQ(chosen(), "cpu");
  EXPECT_EQ(recommend("knn", {.rows = 500, .dim = 8, .data_on = gpu_.name()}).device, gpu_.name());
  gpu_.claimed.link = 1e30;
  gpu_.pool().set_limit(1000);
  EXPECT_EQ(chosen(), "cpu");
}

TEST_F(Runtime, DefaultsNestAndBelongToAThread) {
  const Rows data = normal_rows(50, 8, 1);
  const Array there = asarray(data.view(), {.device = gpu_.name()});
  set_default_device(other_.name());
  {
    const Using outer("cpu", 1);
    const Using inner("");
    EXPECT_EQ(knn(data.view()).stats.device, "cpu");
    EXPECT_EQ(knn(there.view()).stats.device, gpu_.name());
    EXPECT_EQ(device("cpu").compute_units, 1);
    std::jthread([&] { EXPECT_EQ(default_device(), other_.name()); }).join();
  }
  EXPECT_EQ(knn(data.view()).stats.device, other_.name());
  set_default_device("");
}

TEST_F(Runtime, ALimitHoldsAndIsLifted) {
  DeviceMemory memory(gpu_.name());
  const CallOptions there{.device = gpu_.name()};
  memory.set_limit(8 * kMiB);
  const Array first = empty({6 * kMiB}, DType::uint8, there);
  EXPECT_THROW(empty({4 * kMiB}, DType::uint8, there), DeviceError);
  const Rows data = normal_rows(2000, 8, 1);
  EXPECT_TRUE(same_bits(knn(data.view(), {}, 5, {.call = there}),
                        knn(data.view(), {}, 5, {.call = {.device = "cpu"}})));
  EXPECT_LE(memory.stats().peak, 8 * kMiB);
  EXPECT_LE(memory.stats().in_use + memory.stats().cached, 8 * kMiB);
  memory.set_limit(std::nullopt);
  empty({4 * kMiB}, DType::uint8, there);
  EXPECT_EQ(memory.stats().peak, 10 * kMiB);
}

TEST_F(Runtime, PoliciesSayWhatIsCached) {
#ifdef NEARMOST_SANITIZED
  GTEST_SKIP() << "under a sanitizer nothing is cached";
#endif
  DeviceMemory memory(gpu_.name());
  const auto cached_after_use = [&](MemoryPolicy policy) {
    memory.set_policy(policy);
    empty({128 * kMiB}, DType::uint8, {.device = gpu_.name()});
    return memory.stats().cached / kMiB;
  };
  EXPECT_EQ(cached_after_use(MemoryPolicy::conservative), 0);
  EXPECT_EQ(cached_after_use(MemoryPolicy::adaptive), 128);
  gpu_.script.room = 200 * kMiB;
  std::this_thread::sleep_for(std::chrono::milliseconds(150));
  EXPECT_EQ(cached_after_use(MemoryPolicy::aggressive), 128);
  EXPECT_EQ(memory.stats().hits, 1);
  empty({160 * kMiB}, DType::uint8, {.device = gpu_.name()});  // fits only in the cache's place
  EXPECT_EQ(cached_after_use(MemoryPolicy::adaptive), 0);
}

TEST_F(Runtime, AKernelsArgumentsAreCheckedAndConverted) {
  const Kernel kernel = compile(gpu_.name(), "source", "scale");
  compile(gpu_.name(), "source", "scale");
  EXPECT_EQ(gpu_.compiled, 1);
  EXPECT_EQ(kernels(gpu_.name()).back().source(), "source");
  const Array values = empty({4}, DType::float32, {.device = gpu_.name()});
  const auto launch = [&](const std::vector<KernelArgument>& arguments,
                          const LaunchOptions& options = {{2}, {8, 8}}) {
    kernel.launch(arguments, options);
  };
  const std::vector<KernelArgument> good{values.view(), int64_t{2}, int64_t{-3}};
  launch(good);
  EXPECT_EQ(StandInProgram::launched,
            (std::vector<uint64_t>{reinterpret_cast<uintptr_t>(values.data()),
                                   from_bits<uint32_t>(2.0F), ~uint64_t{2}}));

  EXPECT_THROW(launch({good[0], good[1]}), TypeError);
  EXPECT_THROW(launch({good[1], good[1], good[2]}), TypeError);
  EXPECT_THROW(launch({good[0], good[0], good[2]}), TypeError);
  EXPECT_THROW(launch({good[0], good[1], 1.5}), TypeError);
  EXPECT_THROW(launch({good[0], good[1], int64_t{40'000}}), ValueError);
  EXPECT_THROW(launch({ArrayView(values.data(), DType::float32, {4}), good[1], good[2]}),
               ValueError);
  EXPECT_THROW(
      launch({ArrayView(values.data(), DType::int32, {4}, {}, values.memory()), good[1], good[2]}),
      TypeError);
  for (const LaunchOptions& bad : std::vector<LaunchOptions>{{{}, {1}},
                                                             {{0}, {1}},
                                                             {{1, 11}, {1}},
                                                             {{1}, {8, 9}},
                                                             {{1}, {1, 1, 1, 1}},
                                                             {{1}, {1}, 1025}})
    EXPECT_THROW(launch(good, bad), ValueError);
}

}  // namespace
}  // namespace nearmost::test
