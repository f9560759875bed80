// Times the C++ API on normal rows: search_bench ROWS WIDTH QUERIES [K [DEVICE]]
#include <algorithm>
#include <chrono>
#include <iostream>
#include <nearmost/nearmost.hpp>
#include <print>
#include <random>
#include <string>
#include <vector>

namespace nm = nearmost;

namespace {

template <class Run>
void report(const char* label, const Run& run) {
  std::vector<double> times(9);
  for (double& time : times) {
    const auto start = std::chrono::steady_clock::now();
    run();
    time =
        std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start).count();
  }
  std::ranges::sort(times);
  std::println("{}: {:.4g} ms ({})", label, times[times.size() / 2], nm::last_stats().path);
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc < 4) throw nm::ValueError("usage: search_bench ROWS WIDTH QUERIES [K [DEVICE]]");
  const std::int64_t rows = std::stoll(argv[1]);
  const std::int64_t width = std::stoll(argv[2]);
  const std::int64_t count = std::stoll(argv[3]);
  const std::int64_t k = argc > 4 ? std::stoll(argv[4]) : 10;
  const nm::CallOptions call{.device = argc > 5 ? argv[5] : "cpu"};

  std::vector<float> values((rows + count) * width);
  std::ranges::generate(
      values, [random = std::mt19937(0), normal = std::normal_distribution<float>()]() mutable {
        return normal(random);
      });
  const nm::ArrayView data(values.data(), {rows, width});
  const nm::ArrayView queries(values.data() + rows * width, {count, width});

  const nm::ExactIndex index(data, {.copy = false, .call = call});
  report("build", [&] { nm::ExactIndex(data, {.copy = false, .call = call}).size(); });
  report("search", [&] { index.search(queries, k); });
  report("knn", [&] { nm::knn(data, queries, k, {.call = call}); });
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
