// Launches built-in kernels: translates each when it is first needed, binds the pages that its
// arguments point to, and keeps a program for each way of binding them.
#pragma once

#include <list>
#include <map>

#include "backends/portable/addresses.hpp"

namespace nearmost::portable {

class Launcher {
 public:
  Launcher(Driver& driver, const AddressSpace& addresses)
      : driver_(driver), addresses_(addresses) {}

  /// `work` is about how many multiply-adds of a tile would take as long.
  void launch(const translator::Request& request, int64_t groups, double work);

 private:
  struct Translated {
    translator::Translation translation;
    std::map<std::vector<translator::Paging>, std::shared_ptr<void>> programs{};
  };

  /// A page, and the tag of the addresses in it.
  struct Bound {
    Page page;
    uint32_t tag;
  };

  Translated& translated_for(const translator::Request& request);
  std::vector<Bound> pages_of(const translator::Region& region,
                              std::span<const std::byte> arguments) const;
  /// Stands in for a null pointer's page, so that such a launch needs no program of its own.
  Page spare(bool may_change);

  Driver& driver_;
  const AddressSpace& addresses_;
  std::map<std::pair<std::string_view, bool>, std::list<Translated>> kernels_;
  Page spares_[2] = {};
};

}  // namespace nearmost::portable
