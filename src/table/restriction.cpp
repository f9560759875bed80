// The rows that a search of a table may return, from `allow` and `group`.
#include "table/restriction.hpp"

#include <algorithm>
#include <bit>
#include <numeric>

#include "nearmost/error.hpp"

namespace nearmost {
namespace {

// With more rows than one in this many, marking them in a mask is a quicker way to sort them.
constexpr int64_t kRowsPerSorted = 1024;

Mask mask_of(const std::vector<int64_t>& rows, int64_t count) {
  Mask mask(divide_up(count, kMaskWordRows));
  for (const int64_t row : rows) set_bit(mask.data(), row);
  return mask;
}

}  // namespace

Restriction::Restriction(Call& call, const Table& table, const std::optional<ArrayView>& allow,
                         const std::optional<ArrayView>& group, int64_t queries)
    : call_(call), table_(table), queries_(queries) {
  if (group && !table.groups && table.count() > 0)
    throw ValueError("group is given but the index has no groups; build it with groups");
  if (group) wanted_ = all_wanted_ = one_for_each(call, "group", *group, queries, "query");
  if (allow) allow_rows(table.ledger->rows_of(table, list_of_ids(call, "allow", *allow)));
  if (!allow || !group) return;
  for (const int64_t wanted : *wanted_) allowed_by_group_[wanted];
  for (const int64_t row : *allowed_) {
    const auto found = allowed_by_group_.find(table.groups->on_host()[row]);
    if (found != allowed_by_group_.end()) found->second.push_back(row);
  }
}

void Restriction::focus(RowSpan queries) {
  queries_ = queries.count;
  if (!wanted_) return;
  const auto first = all_wanted_.begin() + queries.first;
  wanted_->assign(first, first + queries.count);
  filter_.reset();
}

void Restriction::allow_rows(std::vector<int64_t> rows) {
  std::erase(rows, -1);
  const bool is_sorted = std::ranges::is_sorted(rows);
  if (is_sorted || std::ssize(rows) * kRowsPerSorted < table_.count()) {
    if (!is_sorted) std::ranges::sort(rows);
    rows.erase(std::ranges::unique(rows).begin(), rows.end());
  } else {
    const Mask mask = mask_of(rows, table_.count());
    rows.clear();
    for (int64_t word = 0; word < std::ssize(mask); ++word) {
      for (uint32_t bits = mask[word]; bits != 0; bits &= bits - 1)
        rows.push_back(word * kMaskWordRows + std::countr_zero(bits));
    }
  }
  allowed_ = std::move(rows);
}

int64_t Restriction::rows_in(int64_t group) const {
  if (!wanted_) return allowed_ ? std::ssize(*allowed_) : table_.size();
  return allowed_ ? std::ssize(allowed_by_group_.at(group))
                  : std::min(table_.ledger->group_size(table_, group), table_.size());
}

std::vector<Share> Restriction::shares_of(const std::vector<int64_t>& queries) const {
  if (queries.empty()) return {};
  if (!wanted_) return {{0, rows_in(0), queries}};
  std::vector<Share> shares;
  std::unordered_map<int64_t, std::size_t> places;
  for (const int64_t query : queries) {
    const int64_t group = (*wanted_)[query];
    const auto [place, is_new] = places.try_emplace(group, shares.size());
    if (is_new) shares.push_back({group, rows_in(group)});
    shares[place->second].queries.push_back(query);
  }
  return shares;
}

std::vector<Share> Restriction::all_shares() const {
  std::vector<int64_t> all(queries_);
  std::ranges::iota(all, 0);
  return shares_of(all);
}

void Restriction::list(const Share& share, std::vector<int64_t>& rows) const {
  if (!allowed_) return table_.ledger->list_group(table_, share.group, rows);
  const std::vector<int64_t>& listed = wanted_ ? allowed_by_group_.at(share.group) : *allowed_;
  rows.insert(rows.end(), listed.begin(), listed.end());
}

const Filter& Restriction::filter() {
  if (filter_) return *filter_;
  Filter filter;
  if (allowed_) {
    mask_on_device_ = call_.upload(mask_of(*allowed_, table_.count()));
    filter = {.mask = mask_on_device_.get(), .most_hidden = table_.count() - std::ssize(*allowed_)};
  } else {
    filter = table_.filter(call_);
  }
  if (wanted_ && table_.groups) {
    wanted_on_device_ = call_.upload(*wanted_);
    filter = {filter.mask, table_.groups->on_device(), wanted_on_device_.get(), table_.count()};
  }
  return filter_.emplace(filter);
}

}  // namespace nearmost
