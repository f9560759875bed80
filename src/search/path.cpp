// The names of the search paths.
#include <array>

#include "core/message.hpp"
#include "nearmost/error.hpp"
#include "nearmost/search.hpp"

namespace nearmost {
namespace {

constexpr std::array<std::string_view, 4> kNames{"auto", "sieve", "direct", "exhaustive"};

}  // namespace

Path parse_path(std::string_view name) {
  for (std::size_t i = 0; i < kNames.size(); ++i) {
    if (kNames[i] == lower_case(name)) return static_cast<Path>(i);
  }
  throw ValueError(message("path '", name, "' is unknown; use auto, sieve, direct or exhaustive"));
}

std::string_view name_of(Path path) { return kNames.at(static_cast<std::size_t>(path)); }

}  // namespace nearmost
