// An index from another library's file.
#pragma once

#include "index/state.hpp"
#include "nearmost/files.hpp"
#include "storage/bytes.hpp"

namespace nearmost {

/// Throws FormatError if the file is neither hnswlib's nor FAISS's.
std::shared_ptr<IndexState> import_index(const Source& source, const LoadOptions& options);

}  // namespace nearmost
