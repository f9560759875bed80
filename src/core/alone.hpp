// Stands in for a GPU's crew, in code that is written for one: one thread takes every column.
#pragma once

#include "core/portable.hpp"

namespace nearmost {

struct Alone {
  NEARMOST_SHARED static int size() { return 1; }
  NEARMOST_SHARED static int member() { return 0; }
  NEARMOST_SHARED static bool leads() { return true; }
  NEARMOST_SHARED static bool speaks() { return true; }
  NEARMOST_SHARED static void sync() {}

  template <class T>
  NEARMOST_SHARED static T sum(T value) {
    return value;
  }

  template <class T>
  NEARMOST_SHARED static T most(T value) {
    return value;
  }
};

}  // namespace nearmost
