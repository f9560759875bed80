// Each row's nearest neighbours, from the exact engine: among all rows, or those of its partition.
//
// A row is *at home* in the partition with the nearest centre, and a *guest* in the next few. It is
// searched for once, at home, among hosts and guests alike. So no lists need merging, and the time
// grows with the rows alone.
#include "graph/lists.hpp"

#include <algorithm>
#include <numeric>

#include "cluster/lloyd.hpp"
#include "cluster/present.hpp"
#include "cluster/sampling.hpp"
#include "cluster/seeding.hpp"
#include "runtime/afar.hpp"
#include "search/exact.hpp"
#include "search/plan.hpp"

namespace nearmost {
namespace {

// More partitions to a row find more of its neighbours, and encode it more often.
constexpr int64_t kOverlap = 6;
// Up to this many partitions' worth of rows, one search of them all is as quick.
constexpr int64_t kFewPartitions = 5;
// Partitions need only be compact, not converged.
constexpr int64_t kTrainingRows = 64;
constexpr int64_t kTrainingIterations = 4;
constexpr int64_t kBatchIds = int64_t{1} << 23;
constexpr int64_t kFoundBytes = sizeof(int64_t) + sizeof(Neighbor);

/// Rows encoded for searches whose results stay on the device.
class Finder {
 public:
  Finder(Call& call, const Matrix& rows, Formula formula, int64_t queries, int64_t k)
      : call_(call),
        formula_(formula),
        k_(k),
        path_(choose_path(
            Path::automatic,
            {queries, rows.count, rows.width, std::min(k, rows.count), 1, formula.metric},
            call.traits(), true)),
        segments_(segments_for(call, rows, formula, path_, queries)),
        batch_(std::max<int64_t>(
            std::min(kBatchIds / k, call.backend().pool().scratch_bytes(INT64_MAX) /
                                        (k * kFoundBytes + rows.width * size_of(rows.dtype))),
            1)),
        ids_(call.allocate<int64_t>(std::min(queries, batch_) * k, Use::scratch)) {}

  int64_t batch() const { return batch_; }

  /// [queries][k], until the next. If `own_first` is not negative, the queries are the rows from it
  /// on.
  const int64_t* find(const Matrix& rows, int64_t own_first) {
    const Resident brought = borrow(call_, input_of(call_, "data", rows), rows.dtype, Use::scratch);
    const Matrix& queries = brought.matrix;
    search_exactly(call_, segments_,
                   {.queries = queries,
                    .formula = formula_,
                    .float64_result = queries.dtype == DType::float64,
                    .exclusions = {.own_first = own_first},
                    .path = path_,
                    .report = {.ids = ids_.get(), .stride = k_, .columns = k_},
                    .only = Selection{0, queries.count}});
    return ids_.get();
  }

 private:
  Call& call_;
  Formula formula_;
  int64_t k_;
  Path path_;
  Segments segments_;
  int64_t batch_;
  std::shared_ptr<int64_t> ids_;
};

/// Writes the lists of the first `hosts` rows. `nodes` says which node each row is.
void list_hosts(Call& call, const Matrix& rows, int64_t hosts, Selection nodes, Formula formula,
                Linking linking, Stretch progress) {
  Finder finder(call, rows, formula, hosts, linking.list_length);
  linking.nodes = nodes;
  for (int64_t first = 0; first < hosts; first += finder.batch()) {
    linking.first = first;
    linking.count = std::min(finder.batch(), hosts - first);
    linking.found = finder.find(rows.slice(first, linking.count), first);
    call.queue().link(linking);
    call.advance(
        progress.at(static_cast<double>(first + linking.count) / static_cast<double>(hosts)));
  }
}

/// Means are no centres under the other metrics, which take random rows.
Resident choose_centres(Call& call, const Matrix& rows, Metric metric, int64_t count,
                        Random random) {
  const auto gather_evenly = [&](int64_t taken, Random chooser) {
    return gather(call, rows, choose_evenly(call, rows.count, taken, chooser.at(0)));
  };
  if (!is_product_metric(metric)) return gather_evenly(count, random);
  const Resident sample = gather_evenly(std::min(rows.count, kTrainingRows * count), random.at(0));
  const auto labels = call.allocate<int64_t>(sample.matrix.count, Use::scratch);
  Present population(call, make_dataset(call, "data", sample, 1, metric), Path::automatic,
                     labels.get());
  Centres centres(call, population.data(), count);
  seed_at_random(call, population, centres, random.at(1));
  run_lloyd(call, population, centres, {kTrainingIterations, {0}, random.at(2)});
  return centres.values();
}

struct Partition {
  std::vector<int64_t> hosts;
  std::vector<int64_t> guests;
};

/// Under dot, a row's best products are with rows of its own direction.
std::vector<Partition> partition(Call& call, const Matrix& rows, Formula formula, int64_t count,
                                 Random random) {
  if (formula.metric == Metric::dot) formula.metric = Metric::cosine;
  const Resident centres = choose_centres(call, rows, formula.metric, count, random);
  Finder finder(call, centres.matrix, formula, rows.count, kOverlap);
  std::vector<Partition> partitions(count);
  for (int64_t first = 0; first < rows.count; first += finder.batch()) {
    const int64_t taken = std::min(finder.batch(), rows.count - first);
    const std::vector<int64_t> nearest =
        call.download(finder.find(rows.slice(first, taken), -1), taken * kOverlap);
    for (int64_t i = 0; i < taken * kOverlap; ++i) {
      Partition& joined = partitions[nearest[i]];
      (i % kOverlap == 0 ? joined.hosts : joined.guests).push_back(first + i / kOverlap);
    }
  }
  return partitions;
}

}  // namespace

std::shared_ptr<uint32_t> find_lists(Call& call, const Matrix& rows, Formula formula, int length,
                                     Random random, Stretch progress) {
  constexpr int64_t kSmallestPartition = 4096;
  constexpr int64_t kTileSlowdown = 8;
  auto lists = call.allocate<uint32_t>(rows.count * length, Use::scratch);
  const Linking linking{.list_length = length, .lists = lists.get()};
  const int64_t size = std::max(
      call.traits().partition_rows / (is_product_metric(formula.metric) ? 1 : kTileSlowdown),
      kSmallestPartition);
  if (rows.count <= kFewPartitions * size) {
    list_hosts(call, rows, rows.count, {0, rows.count}, formula, linking, progress);
    return lists;
  }
  double done = 0;
  for (Partition& each :
       partition(call, rows, formula, divide_up(rows.count * kOverlap, size), random)) {
    const auto hosts = std::ssize(each.hosts);
    if (hosts == 0) continue;
    std::vector<int64_t> members = std::move(each.hosts);
    members.insert(members.end(), each.guests.begin(), each.guests.end());
    const auto on_device = call.upload(members);
    const Selection nodes{0, std::ssize(members), on_device.get()};
    const double share = static_cast<double>(hosts) / static_cast<double>(rows.count);
    const Resident gathered = gather_anywhere(
        call, rows, members, code_bytes(call, rows.width) + kEncodingRowBytes, Use::scratch);
    list_hosts(call, gathered.matrix, hosts, nodes, formula, linking,
               progress.part(done, done + share));
    done += share;
  }
  return lists;
}

}  // namespace nearmost
