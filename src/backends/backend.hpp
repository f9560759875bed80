// The seam: everything that an algorithm may ask of a device.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "backends/assignment.hpp"
#include "backends/batch.hpp"
#include "backends/centroids.hpp"
#include "backends/encoding.hpp"
#include "backends/hits.hpp"
#include "backends/linking.hpp"
#include "backends/maps.hpp"
#include "backends/memory_pool.hpp"
#include "backends/merging.hpp"
#include "backends/pairs.hpp"
#include "backends/pooling.hpp"
#include "backends/program.hpp"
#include "backends/ranking.hpp"
#include "backends/rates.hpp"
#include "backends/relinking.hpp"
#include "backends/seeding.hpp"
#include "backends/sketch.hpp"
#include "backends/tree.hpp"
#include "backends/walking.hpp"
#include "core/matrix.hpp"
#include "nearmost/array.hpp"
#include "nearmost/call.hpp"
#include "nearmost/device.hpp"

namespace nearmost {

/// What a plan needs to know of a device. It depends on the device's model, never on a timing.
struct Traits {
  int code_padding;       ///< a row's code is padded to a multiple of this many bytes
  int query_padding;      ///< a batch's codes are padded to a multiple of this many queries
  int64_t batch_queries;  ///< more queries at a time gain nothing
  int64_t scratch_bytes;  ///< what a batch may take
  int64_t round_cost;     ///< a round's fixed cost, in neighbours (queries * k) that cost as much
  int64_t encode_cost;    ///< encoding rows costs as much as measuring them for this many queries
  int64_t small_job;      ///< up to this many terms, measuring all beats setting up a filter
  /// Multiply-adds a second on the sieve's path, roughly. It paces checkpoints and picks paths.
  double sieve_rate;
  int64_t total_bytes;          ///< of the device's memory
  int64_t few_rows;             ///< against up to this many rows, measuring each pair beats a tile
  int64_t row_piece;            ///< the longest row that a row-wise map takes in one phase
  bool tiles_take_any_strides;  ///< whether `pairwise` reads a transposed matrix in place
  int64_t uncrowded_sums;       ///< `tally` is quicker with copies of fewer sums than this
  double listing_cost;          ///< of assigning a listed row, over that of one in its turn
  int64_t memory_queries;  ///< reading codes takes as long as sieving them for this many queries
  int64_t partition_rows;  ///< a graph's neighbours are sought among about this many
  int64_t walkers;         ///< walks at a time
  int64_t most_breadth;    ///< how many of them one query can use
  double walk_rate;        ///< bytes of rows a second, for each, roughly
  int64_t widest_tile = INT64_MAX;  ///< wider rows are measured pair by pair
  /// If not, float32 arithmetic may take numbers below the normal ones for 0, and misround
  /// quotients.
  bool has_exact_float32 = true;
  int64_t widest_tree = 0;      ///< `plant` takes rows up to this wide
  int64_t widest_unpadded = 0;  ///< up to this width, a code is padded to only four bytes
  /// Up to this many centres, ruling them out by rounded euclidean distances beats the sieve.
  int64_t rough_centres = 0;
  int64_t few_bit_rows = 0;  ///< as `few_rows`, for the bit metrics
  /// For up to this many neighbours, `scan` rules rows out by their own tile's nearest.
  int64_t self_limited_neighbors = 0;
  int64_t thin_rows = 0;  ///< up to this many on one side; see `suits_thin_tiles`
  /// Whether `measure_pairs` reads a transposed matrix in place, for doubts of float32 products.
  bool doubts_take_any_strides = false;
  /// Measuring a row that a sketch lets through costs as much as sieving this many. It is 0 for a
  /// back end that makes no sketches, as is any whose memory is not the host's.
  double survivor_rows = 0;
  /// `assign` can pass over groups of centres whose size is a multiple of this, unless it is 0.
  int64_t centre_group = 0;

  int64_t code_bytes(int64_t width) const {
    return round_up(width, width <= widest_unpadded ? 4 : code_padding);
  }
};

struct Conversion {
  Matrix from;  ///< any type and strides
  Selection rows;
  void* to = nullptr;
  DType to_dtype = DType::float64;  ///< see `with_conversion`
  int64_t to_width = 0;             ///< columns past `from.width` become zero
  Status* status = nullptr;         ///< may be null
  RowAxes axes{};
};

/// From dense rows of float32 or float64 to rows with any strides.
struct Scatter {
  const void* from = nullptr;
  Matrix to;
  RowAxes axes;
};

/// Rows of bytes, each `pitch` bytes after the last.
struct RowCopy {
  void* to = nullptr;
  int64_t to_pitch = 0;
  const void* from = nullptr;
  int64_t row_bytes = 0;  ///< and the pitch of `from`
  int64_t rows = 0;
};

/// The working arrays of a segment's encoding, by row or by rank.
struct Survey {
  RowSummary* summaries = nullptr;
  uint64_t* keys = nullptr;
  uint32_t* order = nullptr;
  Status* status = nullptr;
};

/// A place in a queue's work.
class Mark {
 public:
  Mark() = default;
  Mark(const Mark&) = delete;
  Mark& operator=(const Mark&) = delete;
  virtual ~Mark() = default;

  virtual bool is_done() const = 0;
  virtual void wait() const = 0;
  /// Both are done, and of one device.
  virtual double seconds_since(const Mark& earlier) const = 0;
};

/// One call's work on one device, in order. A primitive may return before it has run.
class Queue {
 public:
  Queue() = default;
  Queue(const Queue&) = delete;
  Queue& operator=(const Queue&) = delete;
  virtual ~Queue() = default;

  virtual Buffer allocate(int64_t bytes, Use use) = 0;
  /// Either side may be on the host, whose side is done with on return.
  virtual void copy(void* to, const void* from, int64_t bytes) = 0;
  /// From the host, beside the work of the device's other queues. None of that uses `to`, which was
  /// allocated before they last waited.
  virtual void send(void* to, const void* from, int64_t bytes) { copy(to, from, bytes); }
  /// Sends these rows of the host's, which are plain, with no dense copy between. False if it
  /// cannot.
  virtual bool send_listed(void* /*to*/, const Matrix& /*from*/, const Selection& /*rows*/) {
    return false;
  }
  /// Whether kernels can read this memory of the host's where it is, though slowly.
  virtual bool can_reach(const void* /*on_host*/) { return false; }
  virtual void copy_rows(const RowCopy& rows) {
    for (int64_t row = 0; row < rows.rows; ++row) {
      copy(static_cast<char*>(rows.to) + row * rows.to_pitch,
           static_cast<const char*>(rows.from) + row * rows.row_bytes, rows.row_bytes);
    }
  }
  virtual void fill(void* to, uint8_t value, int64_t bytes) = 0;
  virtual void wait() = 0;
  virtual std::shared_ptr<Mark> mark() = 0;
  /// Later work waits for a mark of the same device.
  virtual void wait_for(const Mark& mark) = 0;

  /// For work that is only enqueued. The function that `stop_clock` returns waits for the work
  /// between the two and gives its seconds. It is empty where the host's clock can tell.
  virtual void start_clock() = 0;
  virtual std::function<double()> stop_clock() = 0;

  virtual void convert(const Conversion& conversion) = 0;
  virtual void scatter(const Scatter& scatter) = 0;

  virtual void map_elements(const ElementMap& map) = 0;
  virtual void map_rows(const RowMap& map) = 0;
  virtual void pool(const Pooling& pooling) = 0;
  virtual void group_best(const GroupBest& groups) = 0;
  virtual void top(const Top& top) = 0;

  virtual void inspect(const Inspection& inspection) = 0;
  /// Computes tiles and adds up their doubts; or again those with more than `most_doubts`.
  virtual void pairwise(const Pairs& pairs, const Method& method, Scope scope) = 0;
  /// Writes `sign` times the canonical distance: of every pair, or of the doubts in tiles with at
  /// most `most_doubts`. Both sides have one type. Values that are not finite spread as in a sum.
  virtual void measure_pairs(const Pairs& pairs, Formula formula, double sign, Scope scope) = 0;
  /// Copies the upper triangle of a result with any strides to its lower one.
  virtual void mirror(const Matrix& square) = 0;

  /// Writes each row's weight, summary and sort key, and notes the first that is not finite.
  virtual void survey(const SegmentView& segment, const Survey& survey) = 0;
  /// Sorts `count` keys of kSortKeyBits, stably, and writes where each came from to `order`.
  virtual void sort(uint64_t* keys, uint32_t* order, int64_t count) = 0;
  /// Writes codes, slots and tiles. A tile's `copies_before` becomes 1 if its rows all equal the
  /// row sorted just before them, else 0.
  virtual void encode(const SegmentView& segment, const Survey& survey, TileOrder order) = 0;
  /// Writes `encoded`, and `codes` or `placed`, whichever the batch has.
  virtual void encode_queries(const Frame& frame, const Batch& batch) = 0;
  /// Only for a back end whose traits have `survivor_rows`. The segment is encoded.
  virtual void sketch(const SegmentView& /*segment*/, const Sketch& /*sketch*/,
                      TileRange /*tiles*/) {}
  /// In the place of `encode_queries`.
  virtual void sketch_queries(const Frame& /*frame*/, const Sketch& /*sketch*/,
                              const Batch& /*batch*/) {}

  /// Appends to `survivors` the slots that pass the sieve's first test.
  virtual void sieve(const SegmentView& segment, const Batch& batch, TileRange tiles) = 0;
  /// Drops the survivors that fail the second test or the filter, and moves some of the rest to
  /// `chosen`.
  virtual void shortlist(const SegmentView& segment, const Batch& batch, Shortlisting how) = 0;
  /// Appends to `chosen`, which has room for them all, the rows that pass the direct test.
  virtual void scan(const SegmentView& segment, const Batch& batch, TileRange tiles) = 0;
  /// Only for a back end whose traits have a `widest_tree`. The rows are finite.
  virtual std::shared_ptr<const Tree> plant(const Matrix& /*rows*/) { return nullptr; }
  /// Fills `chosen` with the rows that could be among each query's best. A query for which they are
  /// too many overflows instead.
  virtual void descend(const Tree& /*tree*/, const SegmentView& /*segment*/,
                       const Batch& /*batch*/) {}
  /// Appends to `chosen` the rows whose entries could beat a query's worst.
  virtual void sift(const Batch& batch, const Sift& sift) = 0;
  /// Computes canonical distances, and appends to `found` the rows that beat a query's worst and
  /// that it may return. Notes the first row whose distance is NaN.
  virtual void measure(const SegmentView& segment, const Batch& batch, RowChoice rows) = 0;
  /// Merges `found` into `best`, and empties `chosen` and `found`.
  virtual void select(const Batch& batch) = 0;
  /// Writes `best` out as results, and lists the queries that overflowed.
  virtual void report(const Batch& batch, const Report& report) = 0;
  virtual void merge(const Merging& merging) = 0;
  virtual void count_hits(const HitCount& count) = 0;
  virtual void move_hits(const HitMove& move) = 0;

  /// Writes whichever of codes, terms, scorings and placed copies the points have room for.
  virtual void encode_points(const Points& points) = 0;
  /// Gives each row its nearest centre and its gaps, or lists it as undecided.
  virtual void assign(const Assignment& assignment, const Stint& stint) = 0;
  /// Carries the gaps past the centres' shifts, and lists the rows that they no longer decide.
  virtual void screen(const Assignment& assignment, const float* shifts) = 0;
  /// Computes each row's canonical distance to its own centre.
  virtual void measure_labels(const Assignment& assignment, const Residuals& residuals) = 0;
  virtual void tally(const Tally& tally) = 0;
  virtual void update_centres(const CentreUpdate& update) = 0;
  /// Writes the total of each run of weighted costs, [problem][run], adding in a fixed order.
  virtual void add_up(const Costs& costs, double* totals) = 0;
  /// Picks at least one centre in each problem that wants any.
  virtual void pick(const Picking& picking) = 0;

  /// Equal rows get equal numbers; `by_direction`, so do exact multiples of a row.
  virtual void fingerprint(const Matrix& rows, bool by_direction, uint64_t* prints) = 0;
  virtual void link(const Linking& linking) = 0;
  virtual void relink(const Relinking& relinking) = 0;
  virtual void encode_nodes(const NodeCodes& codes, const Side& rows) = 0;
  virtual void walk(const Walk& walk, const Batch& batch) = 0;
};

/// Lets the caller stop or watch a primitive that runs on its thread. It may throw.
using Checkpoint = std::function<void()>;

/// One device with one of its sets of kernels. Shared by all threads.
class Backend {
 public:
  Backend() = default;
  Backend(const Backend&) = delete;
  Backend& operator=(const Backend&) = delete;
  virtual ~Backend() = default;

  virtual std::string name() const = 0;
  virtual std::string variant() const = 0;
  /// Another name by which it can be asked for, such as "vulkan".
  virtual std::string route() const { return {}; }
  virtual Memory memory() const = 0;
  virtual Traits traits() const = 0;
  virtual Rates rates() const = 0;
  /// Everything but `variants`.
  virtual DeviceInfo info() const = 0;
  virtual std::unique_ptr<Queue> open(const CudaStream& stream, Checkpoint checkpoint) = 0;

  /// The device's, which its variants share.
  virtual MemoryPool& pool() const = 0;
  /// The same memory of the host's, which while it lasts may be within kernels' reach.
  virtual Buffer pin(Buffer on_host, int64_t /*bytes*/) { return on_host; }
  /// Null where all of the device's work is in one order.
  virtual std::shared_ptr<void> make_stream() = 0;
  virtual void synchronize() = 0;

  virtual std::shared_ptr<Program> compile(std::string_view source, std::string_view name,
                                           const std::vector<std::string>& options) = 0;
  virtual std::span<const BuiltIn> built_in() const = 0;
};

/// What a back end found on this machine: each device's variants together, fastest first.
struct Discovery {
  std::vector<std::unique_ptr<Backend>> backends;
  std::string why_none;
};

/// No GPU starts sooner than this.
inline constexpr double kLeastStartSeconds = 0.3;

Discovery discover_cpu();
Discovery discover_cuda();
Discovery discover_opencl();
Discovery discover_webgpu();

}  // namespace nearmost
