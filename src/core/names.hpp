// Between the values of options and their names.
#pragma once

#include <string>
#include <string_view>

#include "core/message.hpp"
#include "nearmost/error.hpp"

namespace nearmost {

/// That of its back end: "cpu", "cuda".
std::string_view name_of(Memory::Kind kind);

/// `names` are those of the enumeration's values, in order. Letter case is ignored.
template <class Enum, class Names>
Enum parse_name(std::string_view option, std::string_view name, const Names& names) {
  const std::string lower = lower_case(name);
  for (std::size_t i = 0; i < names.size(); ++i) {
    if (names[i] == lower) return static_cast<Enum>(i);
  }
  std::string known;
  for (std::size_t i = 0; i < names.size(); ++i) {
    known += message(i == 0 ? "" : (i + 1 == names.size() ? " or " : ", "), names[i]);
  }
  throw ValueError(message(option, " '", name, "' is unknown; use ", known));
}

}  // namespace nearmost
