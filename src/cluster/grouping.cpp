// Groups centres by halving them again and again, and keeps count of how far each group has moved.
#include "cluster/grouping.hpp"

#include <algorithm>
#include <numeric>
#include <span>

namespace nearmost {
namespace {

// Of rows of the usual width; half as many repay their upkeep where rows are twice as wide.
constexpr int64_t kFewestGroups = 8;
// A narrower row needs more centres than the device's least to make a group worth a look.
constexpr int64_t kUsualWidth = 128;
constexpr int64_t kFewestRowsPerCentre = 16;

class Halver {
 public:
  Halver(std::vector<double> values, int64_t count, int64_t size)
      : values_(std::move(values)),
        width_(std::ssize(values_) / count),
        size_(size),
        sides_(count) {}

  /// Orders them so that each run of a group's size is near together. Any order is right.
  void halve(std::span<uint32_t> centres) {
    constexpr int kSteps = 3;
    const int64_t half = divide_up(std::ssize(centres), size_) / 2 * size_;
    if (half == 0) return;
    // The line between the halves' means parts them anew.
    for (int step = 0; step < kSteps; ++step) {
      std::vector<double> line(width_);
      for (int64_t i = 0; i < std::ssize(centres); ++i) {
        const double share = 1 / static_cast<double>(i < half ? -half : std::ssize(centres) - half);
        for (int64_t at = 0; at < width_; ++at) line[at] += share * row(centres[i])[at];
      }
      for (const uint32_t centre : centres) {
        const double side = std::transform_reduce(line.begin(), line.end(), row(centre), 0.0);
        sides_[centre] = is_finite(side) ? side : 0;
      }
      std::ranges::nth_element(centres, centres.begin() + half, {},
                               [&](uint32_t centre) { return sides_[centre]; });
    }
    halve(centres.first(half));
    halve(centres.subspan(half));
  }

 private:
  const double* row(uint32_t centre) const { return &values_[centre * width_]; }

  std::vector<double> values_;
  int64_t width_;
  int64_t size_;
  std::vector<double> sides_;
};

}  // namespace

std::optional<Grouping> Grouping::of(Call& call, const Points& rows, const Points& centres,
                                     Metric metric) {
  const int64_t least = call.traits().centre_group;
  if (least == 0 || rows.problems != 1 || centres.live != nullptr ||
      rows.count < kFewestRowsPerCentre * centres.count)
    return std::nullopt;
  const int64_t size = round_up(std::max(divide_up(centres.count, CentreGroups::kMost),
                                         least * kUsualWidth / rows.values.width),
                                least);
  const int64_t count = divide_up(centres.count, size);
  const int64_t fewest = rows.values.width < 2 * kUsualWidth ? kFewestGroups : kFewestGroups / 2;
  // Under a limit, the room has been shared out without them.
  if (count < fewest || call.backend().pool().limit() ||
      !call.fits(rows.count * count * int64_t{sizeof(float)}))
    return std::nullopt;
  return Grouping(call, rows, centres, metric, size);
}

Grouping::Grouping(Call& call, const Points& rows, const Points& centres, Metric metric,
                   int64_t size)
    : members_(centres.padded_count()), travels_(divide_up(centres.count, size)) {
  std::ranges::iota(members_, 0);
  Halver(weighted_sample(call, centres.values, 1, {centres.count, 1}, metric), centres.count, size)
      .halve(std::span(members_).first(centres.count));
  std::vector<uint32_t> seats(members_.size());
  for (std::size_t seat = 0; seat < seats.size(); ++seat) seats[members_[seat]] = seat;
  seats_ = call.upload(seats);
  travels_on_device_ = call.upload(travels_);
  const auto members = call.upload(members_);
  owners_.push_back(members);
  members_.resize(centres.count);

  const int64_t count = std::ssize(travels_);
  groups_ = {size, count, members.get(), travels_on_device_.get(),
             call.allocate<float>(rows.count * count, Use::scratch, owners_)};
  call.queue().fill(groups_.marks, 0, rows.count * count * int64_t{sizeof(float)});
}

void Grouping::note(Call& call, const float* shifts) {
  const std::vector<float> moved = call.download(shifts, std::ssize(members_));
  for (int64_t group = 0; group < groups_.count; ++group) {
    float largest = 0;
    for (int64_t seat = group * groups_.size;
         seat < std::min((group + 1) * groups_.size, std::ssize(members_)); ++seat) {
      const float shift = moved[members_[seat]];
      largest = std::isnan(shift) ? kFloatInfinity : std::max(largest, shift);
    }
    travels_[group] = CentreGroups::travel_after(travels_[group], largest);
  }
  call.queue().copy(travels_on_device_.get(), travels_.data(),
                    groups_.count * int64_t{sizeof(float)});
}

bool Grouping::pays(Call& call, const Gaps* gaps, int64_t rows) {
  constexpr int64_t kSampleRows = 64;
  constexpr double kMostNeeded = 0.7;
  if (resting_ > 0) return --resting_ == 0;
  int64_t needed = 0;
  int64_t all = 0;
  for (int64_t row = 0; row < rows; row += divide_up(rows, kSampleRows)) {
    const Gaps own = Call::read(call.queue(), gaps + row);
    if (own.is_decided()) continue;
    const std::vector<float> marks =
        call.download(groups_.marks + row * groups_.count, groups_.count);
    for (int64_t group = 0; group < groups_.count; ++group, ++all)
      needed += Gaps{own.upper, CentreGroups::lower_of(marks[group], travels_[group])}.is_decided()
                    ? 0
                    : 1;
  }
  if (static_cast<double>(needed) <= kMostNeeded * static_cast<double>(all)) return true;
  resting_ = last_rest_ = last_rest_ + last_rest_ / 2 + 1;
  return false;
}

}  // namespace nearmost
