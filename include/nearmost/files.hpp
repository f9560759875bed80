// Opening index files: nearmost's own, hnswlib's and FAISS's.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <variant>

#include "nearmost/graph.hpp"

namespace nearmost {

struct LoadOptions {
  /// Searches one of nearmost's files where it is, on the CPU unless a GPU is named. The file must
  /// then not be changed, though it may be replaced, as `save` does.
  bool mmap = false;
  /// Whether the checksums of the arrays are verified now. By default they are unless `mmap` is
  /// set.
  std::optional<bool> verify{};
  /// A metric's name, which hnswlib's files do not record. Here "l2" is sqeuclidean, as it is
  /// there.
  std::string metric{};
  CallOptions call{};
};

using AnyIndex = std::variant<ExactIndex, GraphIndex>;

/// Throws FormatError if the file is damaged or of another kind.
AnyIndex load(const std::filesystem::path& path, const LoadOptions& options = {});

/// The same for a file's content, which is copied.
AnyIndex from_bytes(std::string_view content, const LoadOptions& options = {});

}  // namespace nearmost
