// What the vector operations share: choosing a device, and reading inputs that `out` may overlap.
#pragma once

#include <initializer_list>
#include <optional>

#include "runtime/choice.hpp"
#include "runtime/output.hpp"
#include "runtime/staging.hpp"

namespace nearmost {

/// A job that only enqueues, and is bound by memory, so that it is quickest where its arrays are.
/// Null arrays are passed over.
Job job_over(std::initializer_list<const ArrayView*> arrays);

template <class T>
const T* pointer_to(const std::optional<T>& value) {
  return value ? &*value : nullptr;
}

/// Whether `array` must be copied before `out` is written. `in_place` says that the kernel reads
/// each element before it writes the same one.
bool is_in_the_way(const ArrayView& array, const std::optional<OutputView>& out, bool in_place);

/// Throws unless the shapes are equal.
void check_same_shape(const ArrayView& a, const ArrayView& b);

/// Throws if the array has no axis to work along.
void check_has_axis(std::string_view name, const ArrayView& array);

}  // namespace nearmost
