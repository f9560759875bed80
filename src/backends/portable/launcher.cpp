// Launches built-in kernels.
#include "backends/portable/launcher.hpp"

#include <algorithm>
#include <cmath>

#include "core/message.hpp"

namespace nearmost::portable {

// A desktop resets a GPU whose work takes about two seconds.
constexpr double kDispatchSeconds = 0.1;

using translator::Paging;
using translator::Region;
using translator::Space;

Launcher::Translated& Launcher::translated_for(const translator::Request& request) {
  std::list<Translated>& all = kernels_[{request.kernel, request.floats.has_float64}];
  const auto known = std::ranges::find_if(
      all, [&](const Translated& each) { return each.translation.serves(request); });
  return known != all.end() ? *known : all.emplace_back(Translated{translate(request)});
}

std::vector<Launcher::Bound> Launcher::pages_of(const Region& region,
                                                std::span<const std::byte> arguments) const {
  std::vector<Bound> bound;
  for (const int pointer : region.pointers) {
    const uint64_t address = translator::Place{pointer, sizeof(void*)}.read(arguments);
    auto tag =
        static_cast<uint32_t>((address - offset_of(address)) >> driver_.hardware().page_bits);
    for (Page page : addresses_.pages_at(address)) {
      if (std::ranges::none_of(bound, [&](Bound each) { return each.page == page; }))
        bound.push_back({page, tag});
      ++tag;
    }
  }
  return bound;
}

Page Launcher::spare(bool may_change) {
  Page& page = spares_[may_change ? 1 : 0];
  if (page == nullptr) page = driver_.allocate(AddressSpace::size_for(1));
  if (page == nullptr) throw OutOfMemory(driver_.hardware().info.model + " is out of memory");
  return page;
}

void Launcher::launch(const translator::Request& request, int64_t groups, double work) {
  const Hardware& hardware = driver_.hardware();
  Translated& kernel = translated_for(request);
  const translator::Translation& translation = kernel.translation;

  std::vector<std::vector<Bound>> regions;
  std::vector<Page> changed;
  int64_t buffers = 0;
  for (const Region& region : translation.regions) {
    const auto& own = regions.emplace_back(pages_of(region, request.arguments));
    buffers += region.space == Space::device ? std::max<int64_t>(std::ssize(own), 1) : 0;
    for (const Bound& each : own) {
      if (region.narrowest_write > 0) changed.push_back(each.page);
    }
  }

  std::vector<uint32_t> words(translator::kLeadingWords);
  for (const translator::Place& place : translation.words)
    words.push_back(static_cast<uint32_t>(place.read(request.arguments)));
  std::vector<Paging> paging(regions.size());
  std::vector<Page> pages;
  for (std::size_t i = 0; i < regions.size(); ++i) {
    const Region& region = translation.regions[i];
    if (region.space != Space::device) continue;
    std::vector<Bound>& own = regions[i];
    const bool may_change = region.narrowest_write > 0 || std::ranges::any_of(own, [&](Bound each) {
                              return std::ranges::contains(changed, each.page);
                            });
    if (own.empty() && buffers < hardware.most_buffers) own.push_back({spare(may_change), 0});
    paging[i] = {static_cast<int>(own.size()), may_change};
    for (const Bound& each : own) {
      pages.push_back(each.page);
      words.push_back(each.tag);
    }
  }
  if (std::ssize(pages) > hardware.most_buffers) {
    throw OutOfMemory(message(hardware.info.model, " gives a kernel at most ",
                              hardware.most_buffers, " buffers of ",
                              int64_t{1} << (hardware.page_bits - 20),
                              " MiB, and these arrays take ", pages.size(), "; pass fewer rows"));
  }

  std::shared_ptr<void>& program = kernel.programs[paging];
  if (!program) {
    program = driver_.build(
        spell(translation, driver_.language(), request.floats, paging, hardware.page_bits),
        bindings_of(translation, paging));
  }
  const double parts = std::max(work / (hardware.multiply_rate * kDispatchSeconds), 1.0);
  const int64_t part =
      std::max(static_cast<int64_t>(std::ceil(static_cast<double>(groups) / parts)),
               hardware.busy_threads() / request.threads);
  for (int64_t first = 0; first < groups; first += part) {
    const int64_t count = std::min(part, groups - first);
    words[translator::kFirstGroupWord] = first;
    words[translator::kEndGroupWord] = first + count;
    driver_.dispatch(program.get(), pages, words, count, request.threads);
    if (parts > 1) driver_.flush();
  }
}

}  // namespace nearmost::portable
