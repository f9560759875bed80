// What the vector operations share: choosing a device, and reading inputs that `out` may overlap.
#include "ops/operation.hpp"

#include "core/element.hpp"
#include "core/message.hpp"
#include "nearmost/error.hpp"

namespace nearmost {

Job job_over(std::initializer_list<const ArrayView*> arrays) {
  Job job;
  job.only_enqueues = true;
  job.may_repeat = false;
  double bytes = 0;
  DType widest = DType::float32;
  for (const ArrayView* array : arrays) {
    if (array == nullptr) continue;
    if (job.memory == Memory::host()) job.memory = array->memory;
    bytes += static_cast<double>(array->size()) * static_cast<double>(size_of(array->dtype));
    widest = result_type(widest, array->dtype);
  }
  job.cost = streaming_cost_of(bytes, widest);
  return job;
}

bool is_in_the_way(const ArrayView& array, const std::optional<OutputView>& out, bool in_place) {
  if (!out || !may_overlap(array, *out)) return false;
  return !in_place || array.data != out->data || array.dtype != out->dtype ||
         array.strides != out->strides;
}

void check_same_shape(const ArrayView& a, const ArrayView& b) {
  if (a.shape == b.shape) return;
  throw ValueError(message("a has shape ", describe(a.shape), " but b has shape ",
                           describe(b.shape), "; they must be equal"));
}

void check_has_axis(std::string_view name, const ArrayView& array) {
  if (array.shape.empty())
    throw ValueError(message(name, " has shape (); pass an array with at least one axis"));
}

}  // namespace nearmost
