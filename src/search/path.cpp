// The names of the search paths.
#include <array>
#include <utility>

#include "core/names.hpp"
#include "nearmost/search.hpp"

namespace nearmost {
namespace {

constexpr std::array<std::string_view, 4> kNames{"auto", "sieve", "direct", "exhaustive"};

}  // namespace

Path parse_path(std::string_view name) { return parse_name<Path>("path", name, kNames); }

std::string_view name_of(Path path) { return kNames.at(std::to_underlying(path)); }

}  // namespace nearmost
