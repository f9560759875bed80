// The container of an index file: a version, and sections that each have a checksum.
// docs/file-format.md gives the layout.
#pragma once

#include <functional>
#include <vector>

#include "storage/bytes.hpp"

namespace nearmost {

struct Section {
  int64_t bytes = 0;
  uint64_t checksum = 0;
  int64_t offset = 0;
  std::string_view name{};  ///< as errors call it
};

/// Takes a section's bytes, a piece at a time.
using TakePiece = std::function<void(const void* piece, int64_t bytes)>;

/// Calls `fill(i, take)` for each section in turn.
void write_archive(Sink& sink, int sections,
                   const std::function<void(int, const TakePiece&)>& fill);

bool is_archive(const Source& source);

class Archive {
 public:
  /// Checks the version, the table of sections and the file's length.
  explicit Archive(const Source& source);

  /// Throws unless there is one more section, of that many bytes.
  Section next(std::string_view name, int64_t bytes);
  /// Throws if there is one more.
  void expect_end() const;

 private:
  const Source& source_;
  std::vector<Section> sections_;
  std::size_t next_ = 0;
};

/// Reads to `to`, or if that is null to a buffer of its own, and passes on each piece. With
/// `verifies`, it throws at the end if the checksum does not match.
void read_section(const Source& source, const Section& section, bool verifies, void* to,
                  const TakePiece& take);

}  // namespace nearmost
