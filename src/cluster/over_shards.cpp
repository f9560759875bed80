// k-means over shards that the caller keeps, with steps and replies as bytes.
#include <mutex>

#include "cluster/request.hpp"
#include "cluster/scattered.hpp"
#include "cluster/shard.hpp"
#include "cluster/training.hpp"
#include "core/message.hpp"
#include "nearmost/error.hpp"
#include "nearmost/shards.hpp"
#include "runtime/choice.hpp"

namespace nearmost {

struct KMeansShard::State {
  Input rows;
  std::optional<Input> weights;
  int64_t k;
  CallOptions options;
  std::mutex mutex{};
  /// The shard's buffers are scratch of this call, which therefore lasts as long as they do.
  std::optional<Call> call{};
  std::optional<ShardRows> shard{};

  /// Runs `work` with the call and the shard, on the device that was asked for.
  template <class Work>
  auto run(const Work& work) {
    const std::scoped_lock lock(mutex);
    const auto run_on = [&](Backend& backend, const std::string& /*fallback*/) {
      try {
        if (!shard || &call->backend() != &backend) {
          shard.reset();
          shard.emplace(call.emplace(backend, options, 0), rows, weights);
        }
        auto result = work(*call, *shard);
        call->end_claim();
        return result;
      } catch (...) {
        shard.reset();
        call.reset();
        throw;
      }
    };
    const Cost cost = assignment_cost_of(rows.matrix, k, kExpectedIterations);
    if (Backend* named = backend_asked_for(options, rows.memory))
      return run_on(able_to_take(*named, cost), "");
    return with_fallback(options, call ? call->backend() : quickest_for(cost, rows.memory), run_on);
  }
};

KMeansShard::KMeansShard(const ArrayView& rows, const std::optional<ArrayView>& weights,
                         int64_t first_row, int64_t k, std::string_view device) {
  if (rows.shape.size() != 2 || rows.shape[1] == 0)
    throw ValueError(message("rows has shape ", describe(rows.shape), "; pass [rows, width]"));
  if (weights && weights->shape != Shape{rows.shape[0]}) {
    throw ValueError(message("weights has shape ", describe(weights->shape), "; pass ",
                             describe({rows.shape[0]})));
  }
  state_ = std::make_shared<State>(input_of("data", rows), std::nullopt, k,
                                   CallOptions{std::string(device)});
  state_->rows.first_row = first_row;
  if (weights) state_->weights = column_of("weights", *weights);
}

std::string KMeansShard::take(std::string_view step) {
  const auto asked = unpack<ShardStep>(step);
  return pack(state_->run([&](Call& /*call*/, ShardRows& shard) { return shard.take(asked); }));
}

void KMeansShard::label(std::string_view last_step, const OutputView& labels,
                        const OutputView& distances) {
  const auto asked = unpack<ShardStep>(last_step);
  if (asked.terms.kind != ShardStep::Kind::conclude)
    throw ValueError("last_step is not the last step of a fit; pass that one");
  if (!input_of("labels", labels).is_dense() || !input_of("distances", distances).is_dense())
    throw ValueError("labels or distances has gaps between its elements; pass dense arrays");
  const Matrix& rows = state_->rows.matrix;
  state_->run([&](Call& call, ShardRows& shard) {
    Output all_labels(call, {rows.count}, DType::int64, labels.memory, labels);
    Output all_distances(call, {rows.count}, result_type(rows.dtype), distances.memory, distances);
    shard.take(asked, RowResults{all_labels, all_distances, 0});
    all_labels.deliver();
    all_distances.deliver();
    call.queue().wait();
    return true;
  });
}

std::string KMeansShard::join(std::span<const std::string_view> replies) {
  Reply all = replies.empty() ? Reply() : unpack<Reply>(replies.front());
  for (std::size_t i = 1; i < replies.size(); ++i) all.join(unpack<Reply>(replies[i]));
  return pack(all);
}

KMeansFit kmeans_over_shards(const Shape& shape, DType dtype, int64_t k, const AskAllShards& ask,
                             const KMeansOptions& options) {
  if (shape.size() != 2)
    throw ValueError(message("data has shape ", describe(shape), "; pass [rows, width]"));
  if (options.weights || options.max_samples)
    throw ValueError("weights or max_samples is set; give the shards their weights, or a sample");
  static const double never_read = 0;
  const ClusterRequest request({&never_read, dtype, shape}, k, options);
  Job job = request.job(k, options);
  job.cost = streaming_cost_of(static_cast<double>(bytes_of({k, shape[1]}, dtype)), dtype);
  job.may_repeat = false;  // the shards would take the second run's versions for the first's

  KMeansFit fit;
  fit.metric = options.metric;
  fit.stats = run_on_device(options.call, job, [&](Call& call) {
    Scattered population(call, request.data().matrix, options.metric, options.path, 0,
                         [&](const ShardStep& step) { return unpack<Reply>(ask(pack(step))); });
    request.check_some_weight(population);
    const DType type = population.data().centre_type();
    Output values(call, {k, shape[1]}, type, Memory::host());
    Output counts(call, {k}, DType::int64, Memory::host());
    const Resident room{{values.data(), type, k, shape[1], shape[1]}, nullptr};
    Centres centres(population.data(), room);
    fit.problems = train(call, population, options, request.first_centres(), centres);
    conclude(call, population, centres, options.metric, counts.data(), fit.problems);
    fit.centers = values.deliver();
    fit.counts = counts.deliver();
  });
  sum_up(fit);
  return fit;
}

}  // namespace nearmost
