// Translates a kernel that is written in C++, so that a language of the device's can spell it.
#pragma once

#include <cstddef>
#include <span>

#include "backends/program.hpp"
#include "backends/translator/arithmetic.hpp"
#include "backends/translator/regions.hpp"

namespace nearmost::translator {

/// Up to eight bytes among a launch's arguments.
struct Place {
  int first = 0;
  int bytes = 0;

  uint64_t read(std::span<const std::byte> arguments) const {
    uint64_t value = 0;
    std::memcpy(&value, &arguments[first], bytes);
    return value;
  }
};

/// An argument that the kernel asked to know, and that is a constant of this translation.
struct Assumption {
  Place place;
  uint64_t value = 0;
};

struct Request {
  std::string_view file;
  std::string_view kernel;
  int threads = 0;  ///< in a group
  Floats floats;
  std::span<const std::byte> arguments;  ///< each starts at a multiple of kArgumentAlignment
};

inline constexpr int kArgumentAlignment = 16;

struct Translation {
  int threads = 0;
  std::vector<Assumption> assumptions;
  /// An `argument` statement's label is its place in `words`, and an access's in `regions`.
  Statements statements{};
  std::vector<Place> words{};
  std::vector<Region> regions{};

  bool serves(const Request& request) const;
};

/// The kernel's file and those that it includes are among the built-in ones. Throws DeviceError.
Translation translate(const Request& request);

}  // namespace nearmost::translator
