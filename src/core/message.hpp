// Builds the text of errors.
#pragma once

#include <sstream>
#include <string>
#include <string_view>

#include "nearmost/array.hpp"

namespace nearmost {

template <class... Parts>
std::string message(const Parts&... parts) {
  std::ostringstream text;
  (text << ... << parts);
  return text.str();
}

/// As Python prints it: "(3,)", "(3, 4)".
std::string describe(const Shape& shape);

std::string lower_case(std::string_view text);

}  // namespace nearmost
