// Reductions over the threads that share a row.
#pragma once

#include "backends/portable/intrinsics.hpp"

namespace nearmost::portable {

/// A power of two of a group's threads. Each gets every result, with the same bits. To reduce, the
/// size must be known, and unless it is 1 all of the group's threads must take part.
class Crew {
 public:
  explicit Crew(int size) : size_(size) {}

  int size() const { return size_; }
  int member() const { return thread_in_group() & (size_ - 1); }
  bool leads() const { return member() == 0; }
  /// Of the crew, in the whole launch.
  int64_t number() const {
    return group_number() * (kGroupThreads / size_) + thread_in_group() / size_;
  }

  template <class T>
  T sum(T value) const {
    return reduce(value, [](T a, T b) { return a + b; });
  }

  template <class T>
  T most(T value) const {
    return reduce(value, [](T a, T b) { return larger(a, b); });
  }

  template <class T>
  T least(T value) const {
    return reduce(value, [](T a, T b) { return smaller(a, b); });
  }

  template <class T, class Combine>
  T reduce(T value, Combine combine) const {
    if (size_ == 1) return value;
    const int gatherers = smaller(size_, size_ <= 64 ? 8 : 16);
    T* values = group_array<T>(kGroupThreads) + (thread_in_group() - member());
    sync_group();  // the last reduction's readers are done
    values[member()] = value;
    sync_group();
    if (member() < gatherers) {
#pragma unroll
      for (int i = gatherers; i < size_; i += gatherers)
        value = combine(value, values[member() + i]);
      values[member()] = value;
    }
    sync_group();
    value = values[0];
#pragma unroll
    for (int i = 1; i < gatherers; ++i) value = combine(value, values[i]);
    return value;
  }

 private:
  int size_;
};

}  // namespace nearmost::portable
