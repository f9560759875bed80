// ExactIndex: rows encoded once and kept on one device.
#include <algorithm>

#include "core/element.hpp"
#include "core/message.hpp"
#include "nearmost/error.hpp"
#include "nearmost/search.hpp"
#include "runtime/choice.hpp"
#include "runtime/devices.hpp"
#include "search/request.hpp"

namespace nearmost {
namespace {

// "auto" cannot know how an index will be used, and plans for this many queries.
constexpr int64_t kExpectedQueries = 10'000;

}  // namespace

struct ExactIndex::State {
  Backend* backend = nullptr;
  Metric metric = Metric::euclidean;
  Formula formula;
  Memory home;  ///< where the caller had the rows
  Resident rows;
  Segments segments;
  Stats stats;
};

ExactIndex::ExactIndex(const ArrayView& data, const IndexOptions& options) {
  const Formula formula = formula_of(options.metric, options.p);
  const Input input = check_data(data, formula.metric);
  const int64_t count = input.matrix.count;
  const Job job{data.memory, static_cast<double>(input.bytes()),
                static_cast<double>(std::min(count, kExpectedQueries)) *
                    static_cast<double>(data.size()) * search_cost(formula.metric),
                count};
  State state;
  const Stats stats = run_on_device(options.call, job, [&](Call& call) {
    const Resident rows =
        (options.copy ? copy_of : borrow)(call, input, stored_as(data.dtype), Use::kept);
    Segments segments = bare_segments(rows, formula);
    for (Segment& segment : segments) {
      segment = encode_segment(call, segment, Use::kept);
      call.advance(static_cast<double>(segment.view.first_id + segment.view.rows.count));
    }
    call.stats().path = "encode";
    state = {&call.backend(), options.metric, formula, data.memory, rows, std::move(segments), {}};
  });
  state.stats = stats;
  state_ = std::make_shared<const State>(std::move(state));
}

SearchResult ExactIndex::search(const std::optional<ArrayView>& queries, int64_t k,
                                const SearchOptions& options) const {
  const State& state = *state_;
  const std::string& asked = options.call.device;
  if (!asked.empty() && lower_case(asked) != "auto" && backend_named(asked).name() != device()) {
    throw ValueError(message("device is '", asked, "' but the index is on ", device(),
                             "; leave it out, or build an index there"));
  }
  const Request request(state.rows.matrix, state.formula, queries, k, options);
  const Problem problem = request.problem();

  Call call(*state.backend, options.call, problem.queries);
  const Path path = choose_path(options.path, problem, call.traits(), false);
  SearchResult result;
  request.answer(call, state.rows.matrix, state.segments, path, state.home, result);
  result.stats = call.finish();
  return result;
}

int64_t ExactIndex::size() const { return state_->rows.matrix.count; }
int64_t ExactIndex::width() const { return state_->rows.matrix.width; }
Metric ExactIndex::metric() const { return state_->metric; }
const std::string& ExactIndex::device() const { return state_->stats.device; }
const Stats& ExactIndex::stats() const { return state_->stats; }

int64_t ExactIndex::memory_bytes() const {
  const Resident& rows = state_->rows;
  int64_t bytes = rows.owner ? size() * width() * size_of(rows.matrix.dtype) : 0;
  for (const Segment& segment : state_->segments) bytes += segment.encoded_bytes;
  return bytes;
}

}  // namespace nearmost
