// A GPU that fails, or runs out of memory, at every step of a job in turn.
#include <numeric>

#include "oracle.hpp"
#include "stand_in.hpp"

namespace nearmost::test {
namespace {

using Values = std::vector<float>;

struct Outcome {
  Values values;
  std::string device;
};

Outcome outcome_of(const Array& array) {
  const auto values = array.values<float>();
  return {{values.begin(), values.end()}, last_stats().device};
}

class Failures : public WithStandIns {
 protected:
  using Job = std::function<Outcome(const CallOptions&)>;

  /// Runs `attempt` with a fault at each step in turn, until one gets through.
  void at_every_step(const std::function<void()>& attempt) {
    const int64_t before = gpu_.pool().stats().in_use;
    for (const Script kind :
         {Script{}, {.stays_failed = true}, {.stays_failed = true, .runs_out_of_memory = true}}) {
      int64_t step = 0;
      do {
        gpu_.script = kind;
        gpu_.script.fail_at = ++step;
        attempt();
        ASSERT_FALSE(HasFailure()) << "at step " << step;
      } while (gpu_.script.calls >= step && gpu_.pool().stats().in_use == before);
      ASSERT_EQ(gpu_.pool().stats().in_use, before) << "at step " << step;
      EXPECT_GT(step, 2);
    }
    gpu_.script = {};
  }

  void expect_right_or_refused(const Job& job) {
    const Values right = job({.device = "cpu"}).values;
    at_every_step([&] {
      int warnings = 0;
      const Outcome outcome = job({.warn = [&](const std::string& /*text*/) { ++warnings; }});
      EXPECT_EQ(outcome.values, right);
      EXPECT_EQ(outcome.device, warnings == 1 ? "cpu" : gpu_.name());
    });
    at_every_step([&] {
      try {
        EXPECT_EQ(job({.device = gpu_.name()}).values, right);
      } catch (const DeviceError&) {
        EXPECT_GE(gpu_.script.calls, gpu_.script.fail_at);
      }
    });
    EXPECT_EQ(job({}).device, gpu_.name());
  }

  Rows data_ = normal_rows(200, 18, 1);
  Rows queries_ = normal_rows(30, 18, 2);
};

TEST_F(Failures, OfASearch) {
  for (const Path path : {Path::sieve, Path::direct}) {
    expect_right_or_refused([&](const CallOptions& call) {
      return outcome_of(
          knn(data_.view(), queries_.view(), 3, {.path = path, .call = call}).distances);
    });
  }
}

TEST_F(Failures, OfKMeans) {
  expect_right_or_refused([&](const CallOptions& call) {
    return outcome_of(kmeans(data_.view(), 5, {.max_iter = 2, .call = call}).centers);
  });
}

TEST_F(Failures, OfPairwise) {
  const Rows wide = normal_rows(200, 300, 5);  // so that it is worth a transfer
  expect_right_or_refused([&](const CallOptions& call) {
    return outcome_of(pairwise(wide.view(), wide.view(), {.call = call}));
  });
}

TEST_F(Failures, OfABuild) {
  expect_right_or_refused([&](const CallOptions& call) {
    const GraphIndex index(queries_.view(), {.degree = 4, .call = call});
    const Script script = std::exchange(gpu_.script, {});
    Outcome outcome = outcome_of(index.search(queries_.view(), 2, {.ef = 8}).distances);
    gpu_.script = script;
    return outcome;
  });
}

TEST_F(Failures, OfAnUpdateChangeNothing) {
  const Rows old = normal_rows(450, 18, 3);
  const GraphIndex original(old.view(), {.degree = 4, .call = {.device = "cpu"}});
  const std::string before = original.to_bytes();
  std::vector<int64_t> ids(140);
  std::ranges::iota(ids, 0);
  const auto update = [&](GraphIndex& index) {
    index.add({data_[0], {140, 18}}, {.ids = ArrayView(ids.data(), {140})});
  };
  GraphIndex updated = original.to("cpu");
  update(updated);
  const std::string after = updated.to_bytes();
  at_every_step([&] {
    const Script script = std::exchange(gpu_.script, {});
    GraphIndex index = original.to(gpu_.name());
    gpu_.script = script;
    bool has_failed = false;
    try {
      update(index);
    } catch (const DeviceError&) {
      has_failed = true;
    }
    const Script spent = std::exchange(gpu_.script, {});
    EXPECT_TRUE(index.to_bytes() == (has_failed ? before : after));
    gpu_.script = spent;
  });
}

TEST_F(Failures, OfAJobOnTheGpusOwnArraysLeaveItToTheCpu) {
  const Array there = asarray(data_.view(), {.device = gpu_.name()});
  gpu_.pool().set_limit(gpu_.pool().stats().in_use);
  const SearchResult result = knn(there.view(), queries_.view(), 3);
  EXPECT_EQ(result.stats.device, "cpu");
  EXPECT_TRUE(result.stats.fallback.contains("limit"));
  EXPECT_TRUE(is_exact(result, data_, queries_, Metric::euclidean));
}

TEST_F(Failures, OfAllocationsMakeASearchTakeSmallerBatches) {
  const Rows many = normal_rows(1500, 18, 4);
  gpu_.script.room = int64_t{1} << 20;
  const SearchResult result =
      knn(data_.view(), many.view(), 3, {.path = Path::sieve, .call = {.device = gpu_.name()}});
  EXPECT_TRUE(is_exact(result, data_, many, Metric::euclidean));
}

}  // namespace
}  // namespace nearmost::test
