// How a device's language spells a translated kernel.
#pragma once

#include <map>
#include <string>

#include "backends/translator/translation.hpp"

namespace nearmost::translator {

/// One array of a program's: a buffer, or a group's or a thread's own.
struct Binding {
  std::string name;
  const Region* region;
  bool may_change;  ///< through this or another binding
};

/// A program's words are these, then its arguments' words, and then a tag for each buffer.
enum LeadingWord : uint8_t { kZeroWord, kFirstGroupWord, kEndGroupWord, kLeadingWords };

class Language {
 public:
  Language() = default;
  Language(const Language&) = delete;
  Language& operator=(const Language&) = delete;
  virtual ~Language() = default;

  virtual bool has_strict_floats() const = 0;
  /// Whether one side of a signed 64-bit `<` or `<=` must be hidden from the compiler.
  virtual bool hides_wide_comparisons() const { return false; }
  /// In the order of Kind: each one's name, and the ending of its literals.
  virtual std::span<const std::pair<std::string_view, std::string_view>> kinds() const = 0;
  /// By operation. $0 to $3 stand for the operands, and $T for the result's type.
  virtual const std::map<std::string_view, std::string_view>& patterns() const = 0;

  virtual std::string word(int number) const = 0;
  /// An expression, or for a store and a clear whole statements.
  virtual std::string access(std::string_view operation, const Binding& binding, int bytes,
                             const std::string& offset, const std::string& value) const = 0;
  /// The body uses `thread` and `group`, and the zeros `zero32` and `zero64`, which a compiler that
  /// is not strict must not see through.
  virtual std::string program(std::span<const Binding> bindings, int words, int threads,
                              const std::string& body) const = 0;
};

/// How one launch's buffers serve a region of the device's.
struct Paging {
  int pages = 1;  ///< with several, an address picks the one whose tag it has
  bool may_change = false;

  auto operator<=>(const Paging&) const = default;  // NOLINT(modernize-use-nullptr): there is none
};

/// Those of the device come in the order of their regions and pages.
std::vector<Binding> bindings_of(const Translation& translation, std::span<const Paging> paging);

/// `paging` goes by region. An address's tag is its bits from `page_bits` on.
std::string spell(const Translation& translation, const Language& language, Floats floats,
                  std::span<const Paging> paging, int page_bits);

}  // namespace nearmost::translator
