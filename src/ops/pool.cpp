// pool: one vector for each row of tokens.
#include <array>

#include "core/element.hpp"
#include "core/names.hpp"
#include "nearmost/ops.hpp"
#include "ops/operation.hpp"

namespace nearmost {
namespace {

void check_shapes(const ArrayView& tokens, const std::optional<ArrayView>& mask) {
  if (tokens.shape.size() != 3) {
    throw ValueError(
        message("tokens has shape ", describe(tokens.shape), "; pass [batch, length, width]"));
  }
  if (mask && mask->shape != Shape{tokens.shape[0], tokens.shape[1]}) {
    throw ValueError(message("mask has shape ", describe(mask->shape), " but tokens has shape ",
                             describe(tokens.shape), "; pass a mask of [batch, length]"));
  }
}

/// Kernels take any strides for the batch and the tokens, so only other layouts are copied.
Buffer set_tokens(Call& call, const ArrayView& tokens, Pooling& pooling) {
  const Input input = input_of("tokens", tokens);
  const int64_t length = tokens.shape[1];
  const int64_t width = tokens.shape[2];
  const DType dtype = stored_as(tokens.dtype);
  if (tokens.memory == call.backend().memory() && dtype == tokens.dtype &&
      input.matrix.has_plain_rows()) {
    pooling.tokens = {tokens.data, dtype, length, width, tokens.strides[1]};
    pooling.batch_stride = tokens.strides[0];
    return nullptr;
  }
  const Resident copy = copy_of(call, input, dtype, Use::scratch);
  pooling.tokens = {copy.matrix.data, dtype, length, width, width};
  pooling.batch_stride = length * width;
  return copy.owner;
}

Buffer set_mask(Call& call, const ArrayView& mask, Pooling& pooling) {
  const Input input = input_of("mask", mask);
  const Resident here = mask.memory == call.backend().memory()
                            ? Resident{input.matrix, nullptr}
                            : copy_of(call, input, mask.dtype, Use::scratch);
  pooling.mask = here.matrix;
  pooling.mask_bytes = static_cast<int>(size_of(mask.dtype));
  pooling.mask_bits =
      ~uint64_t{0} >> (64 - 8 * pooling.mask_bytes + (mask.dtype <= DType::float64 ? 1 : 0));
  return here.owner;
}

}  // namespace

PoolMode parse_pool_mode(std::string_view name) {
  return parse_name<PoolMode>(
      "mode", name, std::array{"mean", "max", "cls", "last", "mean_sqrt_len", "weighted_mean"});
}

Array pool(const ArrayView& tokens, const std::optional<ArrayView>& mask,
           const PoolOptions& options) {
  check_shapes(tokens, mask);
  Array result;
  Job job = job_over({&tokens, pointer_to(mask)});
  job.cost = streaming_cost_of(job.cost.input_bytes, tokens.dtype);  // the mask is only tested
  run_on_device(options.call, job, [&](Call& call) {
    Output output(call, {tokens.shape[0], tokens.shape[2]}, result_type(tokens.dtype),
                  tokens.memory);
    Pooling pooling;
    const Buffer tokens_copy = set_tokens(call, tokens, pooling);
    const Buffer mask_copy = mask ? set_mask(call, *mask, pooling) : nullptr;
    pooling.batch = tokens.shape[0];
    pooling.mode = options.mode;
    pooling.normalize = options.normalize;
    pooling.out = output.data();
    if (pooling.batch > 0 && pooling.tokens.width > 0) call.queue().pool(pooling);
    call.stats().path = "pool";
    result = output.deliver();
  });
  return result;
}

}  // namespace nearmost
