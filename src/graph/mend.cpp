// Mends a graph after rows came and went.
//
// Level by level, from the lowest: new nodes choose links among their nearest and offer themselves
// to those; every node with an offer or a broken link chooses again; and whatever the level above
// no longer covers joins it.
#include "graph/mend.hpp"

#include <algorithm>

#include "graph/build.hpp"
#include "graph/reach.hpp"
#include "graph/walk.hpp"
#include "search/searcher.hpp"

namespace nearmost {
namespace {

constexpr int64_t kLaunchNodes = int64_t{1} << 16;
constexpr int64_t kListedBytes = 32;  // for each of a node's nearest, while they are sought

/// A level while it is mended. Nodes that are gone keep their numbers and their links.
struct Patient {
  LevelLinks& level;
  Mask present;
  std::vector<int64_t> fresh;  ///< the nodes that need a list of their nearest
  bool is_imported = false;    ///< its links are then in no order, so that none can be spared
  std::vector<uint8_t> is_touched{};
};

/// Fills in the ids of a search whose queries are nodes of the level.
using FindNearest = std::function<void(ExactSearch&)>;

class Mender {
 public:
  Mender(Call& call, const Table& table, const NodeCodes& codes)
      : call_(call), table_(table), codes_(codes) {}

  /// `rows` are those of the level's nodes.
  void mend(Patient patient, const Matrix& rows, const FindNearest& find) const {
    LevelLinks& level = patient.level;
    const int degree = static_cast<int>(level.degree);
    const int64_t gone = note_broken_links(patient);
    const auto present = call_.upload(patient.present);
    const auto old_links = gone > 0 ? call_.upload(level.links) : nullptr;
    const auto node_rows = level.rows.empty() ? nullptr : call_.upload(level.rows);
    // The longest rows have the best products with all others, so under dot links are judged by
    // where the rows lie.
    const Formula formula = table_.formula.metric == Metric::dot ? Formula{} : table_.formula;
    const Relinking relinking{table_.matrix().for_kernels(),
                              formula,
                              codes_,
                              node_rows.get(),
                              present.get(),
                              old_links.get(),
                              degree};

    const int length = list_length_for(degree);
    const Filter filter{.mask = present.get(), .most_hidden = rows.count};
    const int64_t node_bytes = rows.width * size_of(rows.dtype) + length * kListedBytes;
    const int64_t step = std::min(kLaunchNodes, divide_up(call_.scratch_bytes(), node_bytes));
    for (int64_t first = 0; first < std::ssize(patient.fresh); first += step) {
      const auto start = patient.fresh.begin() + first;
      const std::vector<int64_t> nodes(start,
                                       start + std::min(step, std::ssize(patient.fresh) - first));
      relink(relinking, level, {nodes.begin(), nodes.end()},
             nearest_to(nodes, rows, length, filter, find).data(), length);
    }
    make_offers(relinking, patient);
    for (int64_t node = 0; node < level.nodes(); ++node) {
      if (!is_set(patient.present.data(), node))
        std::fill_n(&level.links[node * degree], degree, kNoRow);
    }
    adopt_orphans(call_, level, !patient.is_imported);
  }

 private:
  /// Returns how many links are broken. A node that lost half of them is as good as new.
  int64_t note_broken_links(Patient& patient) const {
    const LevelLinks& level = patient.level;
    patient.is_touched.resize(level.nodes());
    std::vector<uint8_t> is_gone(level.nodes() + 1);  // by node, after a place for kNoRow
    for (int64_t node = 0; node < level.nodes(); ++node)
      is_gone[node + 1] = is_set(patient.present.data(), node) ? 0 : 1;
    if (!std::ranges::contains(is_gone, 1)) return 0;
    int64_t total = 0;
    for (int64_t node = 0; node < level.nodes(); ++node) {
      if (node % kLaunchNodes == 0) call_.advance(0);
      if (is_gone[node + 1] != 0) continue;
      int links = 0;
      int broken = 0;
      for (const uint32_t link : level.links_of(node)) {
        links += link != kNoRow ? 1 : 0;
        broken += is_gone[link + 1];
      }
      patient.is_touched[node] = broken > 0 ? 1 : 0;
      if (2 * broken > links) patient.fresh.push_back(node);
      total += broken;
    }
    std::ranges::sort(patient.fresh);
    patient.fresh.erase(std::ranges::unique(patient.fresh).begin(), patient.fresh.end());
    return total;
  }

  std::vector<uint32_t> nearest_to(const std::vector<int64_t>& nodes, const Matrix& rows,
                                   int length, const Filter& filter,
                                   const FindNearest& find) const {
    const auto count = std::ssize(nodes);
    const auto own = call_.upload(nodes);
    const Resident queries = gather(call_, rows, Selection{0, count, own.get()});
    const auto ids = call_.allocate<int64_t>(count * length, Use::scratch);
    ExactSearch search{.queries = queries.matrix,
                       .queries_name = "vectors",
                       .formula = table_.formula,
                       .float64_result = rows.dtype == DType::float64,
                       .exclusions = {.own_first = 0, .own_ids = own.get()},
                       .report = {.ids = ids.get(), .stride = length, .columns = length},
                       .only = Selection{0, count},
                       .filter = filter};
    find(search);
    const std::vector<int64_t> found = call_.download(ids.get(), count * length);
    return {found.begin(), found.end()};
  }

  /// Each node takes the offers of those that want it most.
  void make_offers(const Relinking& relinking, Patient& patient) const {
    LevelLinks& level = patient.level;
    const int width = std::max(relinking.degree / 2, 1);
    for (const int64_t node : patient.fresh) {
      for (const uint32_t target : level.links_of(node)) {
        if (target != kNoRow) patient.is_touched[target] = 1;
      }
    }
    std::vector<uint32_t> touched;
    std::vector<uint32_t> places(level.nodes());
    for (int64_t node = 0; node < level.nodes(); ++node) {
      places[node] = touched.size();
      if (patient.is_touched[node] != 0) touched.push_back(node);
    }
    std::vector<uint32_t> offers(touched.size() * width, kNoRow);
    std::vector<uint8_t> counts(touched.size());
    for (int rank = 0; rank < relinking.degree; ++rank) {
      for (const int64_t node : patient.fresh) {
        const uint32_t target = level.links_of(node)[rank];
        if (target == kNoRow || counts[places[target]] == width) continue;
        offers[int64_t{places[target]} * width + counts[places[target]]++] = node;
      }
      call_.advance(0);
    }
    for (int64_t first = 0; first < std::ssize(touched); first += kLaunchNodes) {
      const auto start = touched.begin() + first;
      relink(relinking, level, {start, start + std::min(kLaunchNodes, std::ssize(touched) - first)},
             &offers[first * width], width);
    }
  }

  void relink(Relinking relinking, LevelLinks& level, const std::vector<uint32_t>& nodes,
              const uint32_t* offers, int offer_width) const {
    const int64_t degree = level.degree;
    const auto count = std::ssize(nodes);
    std::vector<uint32_t> links(count * degree);
    for (int64_t i = 0; i < count; ++i)
      std::copy_n(&level.links[nodes[i] * degree], degree, &links[i * degree]);
    const auto own = call_.upload(nodes);
    const auto offered = call_.upload(std::vector(offers, offers + count * offer_width));
    const auto chosen = call_.upload(links);
    relinking.offer_width = offer_width;
    relinking.count = count;
    relinking.nodes = own.get();
    relinking.offers = offered.get();
    relinking.links = chosen.get();
    call_.queue().relink(relinking);
    call_.queue().copy(links.data(), chosen.get(), count * degree * int64_t{sizeof(uint32_t)});
    for (int64_t i = 0; i < count; ++i)
      std::copy_n(&links[i * degree], degree, &level.links[nodes[i] * degree]);
    call_.advance(0);
  }

  Call& call_;
  const Table& table_;
  const NodeCodes& codes_;
};

/// Among the rows of the table, on the old graph where that is the quicker.
void find_in_table(Call& call, const Table& table, const Linked& old, ExactSearch& search) {
  constexpr double kSpareBeam = 1.15;
  Problem problem = problem_of(search, search.only->count, table.count());
  const Graph& graph = old.graph;
  const WalkSettings settings{
      .beam = static_cast<int>(kSpareBeam * static_cast<double>(problem.needed())) + kNarrowestBeam,
      .may_spread = false};
  std::shared_ptr<int64_t> starved;
  if (walking_seconds(graph, table.matrix(), usual_compared(graph, settings.beam), problem.queries,
                      call.traits()) <
      exact_seconds(problem, call.traits()) + table.bringing_seconds()) {
    // A list that is somewhat short is still worth having.
    WalkSettings lenient = settings;
    lenient.quorum = {.rows = static_cast<int>(problem.k / 2), .depth = settings.beam};
    const std::vector<int64_t> left =
        search_by_walking(call, table, graph, Naming::by_row, search, lenient);
    if (left.empty()) return;
    starved = call.upload(left);
    problem.queries = std::ssize(left);
    search.only = Selection{0, problem.queries, starved.get()};
  }
  search.path = choose_path(Path::automatic, problem, call.traits(), false);
  search_exactly(call, table.segments(call, Naming::by_row, 0, table.count()), search);
}

/// Returns which rows are nodes.
std::vector<uint32_t> mend_lowest(Call& call, const Mender& mender, const Table& table,
                                  const Linked& old, const std::vector<uint64_t>& prints,
                                  Topology& topology) {
  const std::vector<uint32_t> old_copies = std::move(topology.copies);
  const Copies were{old_copies.empty() ? nullptr : old_copies.data()};
  std::vector<uint32_t> firsts = chain_copies(call, prints, table.removed, topology.copies);
  LevelLinks& level = topology.levels[0];
  level.links.resize(table.count() * level.degree, kNoRow);
  Patient patient{level, Mask(divide_up(table.count(), kMaskWordRows)), {}, old.is_imported};
  for (const uint32_t row : firsts) {
    set_bit(patient.present.data(), row);
    if (row >= old.graph.rows() || were.follows(row)) patient.fresh.push_back(row);
  }
  mender.mend(std::move(patient), table.matrix(),
              [&](ExactSearch& search) { find_in_table(call, table, old, search); });
  return firsts;
}

/// `added` are nodes of the level below. Returns the new numbers of the level's old nodes.
Numbering mend_upper(Call& call, const Mender& mender, const Table& table, const LevelLinks& lower,
                     const std::vector<uint32_t>& added, LevelLinks& level) {
  Patient patient{level, Mask(divide_up(level.nodes() + std::ssize(added), kMaskWordRows)), {}};
  for (const uint32_t node : added) {
    patient.fresh.push_back(std::ssize(level.rows));
    level.rows.push_back(lower.rows.empty() ? node : lower.rows[node]);
    level.below.push_back(node);
  }
  level.links.resize(level.rows.size() * level.degree, kNoRow);
  std::vector<int64_t> kept;
  for (int64_t node = 0; node < level.nodes(); ++node) {
    if (level.below[node] != kNoRow) set_bit(patient.present.data(), kept.emplace_back(node));
  }
  const Resident rows =
      gather(call, table.matrix(), std::vector<int64_t>(level.rows.begin(), level.rows.end()));
  mender.mend(std::move(patient), rows.matrix, [&](ExactSearch& search) {
    search.path =
        choose_path(Path::automatic, problem_of(search, search.only->count, rows.matrix.count),
                    call.traits(), true);
    search_exactly(call,
                   segments_for(call, rows.matrix, table.formula, search.path, search.only->count),
                   search);
  });
  return keep_nodes(level, kept);
}

}  // namespace

Graph mend(Call& call, const Table& table, const Linked& old, const std::vector<uint64_t>& prints) {
  Topology topology = old.graph.download(call);
  const OwnedCodes codes =
      codes_after_adding(call, old.graph.codes(), table.matrix(), old.graph.rows());
  const Mender mender(call, table, codes.view);
  const std::vector<uint32_t> firsts = mend_lowest(call, mender, table, old, prints, topology);

  Numbering numbers(table.count(), kNoRow);
  for (const uint32_t row : firsts) numbers[row] = row;
  int64_t nodes = std::ssize(firsts);
  for (std::size_t i = 0;; ++i) {
    const bool is_top = i + 1 == topology.levels.size();
    std::vector<uint32_t>& above = is_top ? topology.starts : topology.levels[i + 1].below;
    renumber(above, numbers);
    const std::vector<uint32_t> added =
        cover(call, topology.levels[i], Random(old.seed).at(i).at(1), above,
              i == 0 ? numbers : Numbering());
    if (is_top) {
      std::erase(above, kNoRow);
      above.insert(above.end(), added.begin(), added.end());
      break;
    }
    numbers = mend_upper(call, mender, table, topology.levels[i], added, topology.levels[i + 1]);
    nodes = topology.levels[i + 1].nodes();
  }
  add_levels(call, table.matrix(), table.formula, old.degree, old.seed, nodes, topology);
  link_followers(topology, firsts);
  return {call, table.count(), topology, codes};
}

}  // namespace nearmost
