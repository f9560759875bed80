// An index as the sections of a file, and back. docs/file-format.md gives the layout.
#pragma once

#include "index/state.hpp"
#include "nearmost/files.hpp"
#include "storage/bytes.hpp"

namespace nearmost {

/// Removed rows are left out. The graph links to none.
void write_index(Call& call, const Version& version, Sink& sink);

std::shared_ptr<IndexState> read_index(const std::shared_ptr<const Source>& source,
                                       const LoadOptions& options);

}  // namespace nearmost
