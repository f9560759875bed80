// The ids and groups that a caller gives to new rows, checked.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "runtime/call.hpp"

namespace nearmost {

struct Labels {
  std::optional<std::vector<int64_t>> ids{};
  std::optional<std::vector<int64_t>> groups{};
};

Labels labels_of(Call& call, int64_t rows, const std::optional<ArrayView>& ids,
                 const std::optional<ArrayView>& groups);

/// The first id that is there twice.
std::optional<int64_t> first_repeat(std::span<const int64_t> ids);

/// One integer for each of `count` items, from that many or from a scalar.
std::vector<int64_t> one_for_each(Call& call, std::string_view name, const ArrayView& array,
                                  int64_t count, std::string_view item);

/// From one id or a list of them.
std::vector<int64_t> list_of_ids(Call& call, std::string_view name, const ArrayView& array);

}  // namespace nearmost
