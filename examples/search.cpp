// Builds an index over three points and finds the two nearest to a fourth.
#include <iostream>
#include <nearmost/nearmost.hpp>
#include <vector>

namespace nm = nearmost;

int main() {
  const std::vector<float> rows{0, 0, 3, 4, 3, 7};
  const std::vector<float> query{3, 5};

  const nm::ExactIndex index({rows.data(), {3, 2}}, {.metric = nm::Metric::euclidean});
  const nm::SearchResult result = index.search(nm::ArrayView(query.data(), {2}), 2);

  for (int place = 0; place < 2; ++place) {
    std::cout << "row " << result.ids.values<std::int64_t>()[place] << " at "
              << result.distances.values<float>()[place] << '\n';
  }
}
