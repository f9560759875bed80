// Joins shards' replies, and turns steps and replies into bytes and back.
#include "cluster/step.hpp"

#include <cstring>

#include "nearmost/error.hpp"

namespace nearmost {
namespace {

template <class Message, class Visit>
void for_each_field(Message& message, const Visit& visit) {
  const auto each = [&](auto&... fields) { (visit(fields), ...); };
  if constexpr (std::is_same_v<std::remove_const_t<Message>, ShardStep>) {
    auto& labelling = message.labelling;
    auto& pricing = message.pricing;
    each(message.terms, message.frame_centre, labelling.version, labelling.centres, labelling.live,
         labelling.shifts, labelling.largest_shift, pricing.version, pricing.costing,
         pricing.centres, pricing.earlier, message.numbers, message.throws);
  } else {
    each(message.terms, message.sums, message.totals, message.pieces, message.catches,
         message.rows);
  }
}

template <class Field>
std::span<const std::byte> bytes_in(const Field& field) {
  if constexpr (std::is_trivially_copyable_v<Field>) {
    return std::as_bytes(std::span(&field, 1));
  } else {
    return std::as_bytes(std::span(field));
  }
}

/// Each field is its length and then its bytes.
template <class Message>
std::string packed(const Message& message) {
  std::size_t size = 0;
  for_each_field(message,
                 [&](const auto& field) { size += sizeof(uint64_t) + bytes_in(field).size(); });
  std::string bytes;
  bytes.reserve(size);
  const auto append = [&](std::span<const std::byte> some) {
    bytes.append(reinterpret_cast<const char*>(some.data()), some.size());
  };
  for_each_field(message, [&](const auto& field) {
    append(bytes_in(uint64_t{bytes_in(field).size()}));
    append(bytes_in(field));
  });
  return bytes;
}

[[noreturn]] void refuse_message() {
  throw ValueError(
      "a shard's message is damaged, or is from another version of nearmost; install the same one "
      "on every machine");
}

template <class T>
void append(std::vector<T>& to, const std::vector<T>& more) {
  to.insert(to.end(), more.begin(), more.end());
}

}  // namespace

void Reply::join(const Reply& later) {
  terms = {terms.range.with(later.terms.range), terms.weight_range.with(later.terms.weight_range),
           terms.is_weighted || later.terms.is_weighted, terms.rows + later.terms.rows,
           terms.rows_measured + later.terms.rows_measured};
  sums.resize(std::max(sums.size(), later.sums.size()));
  for (std::size_t i = 0; i < later.sums.size(); ++i) sums[i] += later.sums[i];
  append(totals, later.totals);
  append(pieces, later.pieces);
  append(catches, later.catches);
  append(rows, later.rows);
}

std::string pack(const ShardStep& step) { return packed(step); }
std::string pack(const Reply& reply) { return packed(reply); }

template <class Message>
Message unpack(std::string_view bytes) {
  const auto take = [&](std::span<const std::byte> to) {
    if (to.size() > bytes.size()) refuse_message();
    if (!to.empty()) std::memcpy(const_cast<std::byte*>(to.data()), bytes.data(), to.size());
    bytes.remove_prefix(to.size());
  };
  Message message;
  for_each_field(message, [&]<class Field>(Field& field) {
    uint64_t length = 0;
    take(bytes_in(length));
    if constexpr (!std::is_trivially_copyable_v<Field>)
      field.resize(std::min<uint64_t>(length, bytes.size()) / sizeof(typename Field::value_type));
    if (bytes_in(field).size() != length) refuse_message();
    take(bytes_in(field));
  });
  if (!bytes.empty()) refuse_message();
  return message;
}

template ShardStep unpack(std::string_view);
template Reply unpack(std::string_view);

}  // namespace nearmost
