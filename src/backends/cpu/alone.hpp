// The CPU's stand-in for a GPU's crew, in code that both share: one thread takes every column.
#pragma once

namespace nearmost::cpu {

struct Alone {
  static int size() { return 1; }
  static int member() { return 0; }
  static bool leads() { return true; }
  static bool speaks() { return true; }
  static void sync() {}

  template <class T>
  static T sum(T value) {
    return value;
  }

  template <class T>
  static T most(T value) {
    return value;
  }
};

}  // namespace nearmost::cpu
