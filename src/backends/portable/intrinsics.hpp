// What a portable kernel can ask of its device. A kernel is C++, which the host's compiler checks
// and never runs: backends/translator turns it into OpenCL C or WGSL.
//
// Threads run in groups, which share some memory. Nothing is assumed of
// subgroups, and atomics have 32 bits.
#pragma once

#include "core/portable.hpp"

#define NEARMOST_KERNEL [[maybe_unused]] inline

namespace nearmost::portable {

inline constexpr int kMostThreads = 256;
inline constexpr int64_t kGroupBytes = 32 << 10;

// ---- The translator gives these their meaning. ----

inline const int kGroupThreads = 1;

/// Makes an argument, or a part of one, a constant: each value gets a program of its own. It must
/// come before the argument is copied.
template <class T>
const T& known(const T& argument) {
  return argument;  // NOLINT(bugprone-return-const-ref-from-parameter)
}

/// The group's own array, the same each time for one place in the source. `count` is known.
template <class T>
T* group_array(int /*count*/) {
  static T array;
  return &array;
}

/// Says that every pointer which the kernel reads from memory is into this one's allocation.
inline void loaded_pointers_lie_with(const void* /*pointer*/) {}

/// Keeps a compiler from regrouping the arithmetic on either side of a value.
template <class T>
T settled(T value) {
  return value;
}

/// An operation of the device's language.
template <class Result, class... Operands>
Result native(const char* /*operation*/, const Operands&... /*operands*/) {
  return Result();
}

// ---- Threads ----

inline int thread_in_group() { return static_cast<int>(native<uint32_t>("thread")); }
inline int64_t group_number() { return native<uint32_t>("group"); }
inline int64_t thread_number() { return group_number() * kGroupThreads + thread_in_group(); }

/// Every thread of the group must come to these. The first orders its arrays, and the second the
/// device's memory too.
inline void sync_group() { native<void>("sync_group"); }
inline void sync_memory() { native<void>("sync_memory"); }

// ---- Arithmetic ----

/// Adds the products of two words' signed bytes.
inline int add_byte_products(uint32_t a, uint32_t b, int sum) {
  return native<int>("byte_products", a, b, sum);
}

/// Quicker than `<`, for values that are not NaN.
inline bool is_below(float a, float b) { return native<bool>("<", a, b); }

// ---- Atomics. Each returns what was there before. ----

inline uint32_t add_to(uint32_t& counter, uint32_t amount) {
  return native<uint32_t>("atomic_add", counter, amount);
}
inline uint32_t lower_to(uint32_t& least, uint32_t value) {
  return native<uint32_t>("atomic_min", least, value);
}
inline uint32_t raise_to(uint32_t& most, uint32_t value) {
  return native<uint32_t>("atomic_max", most, value);
}
inline uint32_t exchange_with(uint32_t& held, uint32_t value) {
  return native<uint32_t>("atomic_xchg", held, value);
}

struct Halves {
  uint32_t low;
  uint32_t high;
};

inline Halves& halves_of(uint64_t& wide) { return reinterpret_cast<Halves&>(wide); }

/// The sum is right once all have added. What is returned is right below 2^32.
inline uint64_t add_to_wide(uint64_t& counter, uint64_t amount) {
  const uint32_t before = add_to(halves_of(counter).low, static_cast<uint32_t>(amount));
  const auto carried = static_cast<uint32_t>((amount + before) >> 32U);
  if (carried != 0) add_to(halves_of(counter).high, carried);
  return before;
}

/// Exact for values within 2^32 of either end of the range. Others lower the high half alone, which
/// is a float64's exponent and first 20 digits.
inline void lower_wide_to(uint64_t& least, uint64_t value) {
  Halves& halves = halves_of(least);
  const auto high = static_cast<uint32_t>(value >> 32U);
  const auto low = static_cast<uint32_t>(value);
  if (high < halves.high) lower_to(halves.high, high);
  if (high + 1 <= 1 && low < halves.low) lower_to(halves.low, low);
}

/// For shared code that takes these as arguments.
struct AddTo {
  uint64_t operator()(uint64_t& counter, uint64_t amount) const {
    return add_to_wide(counter, amount);
  }
};

struct LowerTo {
  void operator()(uint64_t& least, uint64_t value) const { lower_wide_to(least, value); }
};

}  // namespace nearmost::portable
