// What every plan must keep to, whatever the shapes.
#include "search/plan.hpp"

#include "oracle.hpp"
#include "search/segment.hpp"

namespace nearmost::test {
namespace {

constexpr Traits kGpu{32,
                      128,
                      16384,
                      int64_t{1} << 30,
                      100'000,
                      3,
                      200'000'000,
                      5e14,
                      int64_t{80} << 30,
                      6,
                      8192,
                      false,
                      32768,
                      1.25,
                      170,
                      1 << 18,
                      4224,
                      8,
                      7e8};

TEST(Plans, RoundsCoverASegmentAndScratchIsBounded) {
  std::mt19937_64 random(1);
  const auto up_to = [&](int bits) {
    return 1 + static_cast<int64_t>(random() % (uint64_t{1} << random() % bits));
  };
  for (int trial = 0; trial < 3000; ++trial) {
    Problem problem{up_to(30), up_to(34), up_to(16), 1, up_to(10) - 1};
    problem.k = std::min(up_to(20), problem.rows);
    const Path path = kPaths[trial % kPaths.size()];
    const Plan plan = plan_for(path, problem, kGpu);
    ASSERT_GE(plan.batch_queries, 1);
    const int64_t entry_bytes = sizeof(Survivor) + sizeof(uint32_t) + sizeof(Neighbor);
    EXPECT_LE(
        plan.batch_queries * (plan.capacity * entry_bytes + problem.width * 12 + problem.k * 16),
        kGpu.scratch_bytes);

    const int64_t unit_rows = path == Path::exhaustive ? 1 : kTileRows;
    const int64_t units = divide_up(std::min(problem.rows, kSegmentRows), unit_rows);
    int64_t reached = 0;
    for (const int64_t end : round_ends(plan, units, unit_rows)) {
      ASSERT_GT(end, reached);
      ASSERT_TRUE(path == Path::sieve || (end - reached) * unit_rows <= plan.capacity);
      reached = end;
    }
    EXPECT_EQ(reached, units);
  }
}

TEST(Plans, RowsAreEncodedOnlyWhenThatPays) {
  const auto path = [](const Problem& problem, bool must_encode) {
    return choose_path(Path::automatic, problem, kGpu, must_encode);
  };
  EXPECT_EQ(path({1, 1'000'000, 768, 10}, true), Path::exhaustive);
  EXPECT_EQ(path({1, 1'000'000, 768, 10}, false), Path::sieve);
  EXPECT_EQ(path({100, 1'000'000, 768, 10}, true), Path::sieve);
  EXPECT_EQ(path({1'000'000, 20, 768, 10}, false), Path::exhaustive);
  EXPECT_EQ(path({10'000, 10'000, 768, 9'000}, false), Path::exhaustive);
}

}  // namespace
}  // namespace nearmost::test
