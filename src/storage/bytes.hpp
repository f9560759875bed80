// Where a file's bytes come from and go to: the file system, or memory.
#pragma once

#include <bit>
#include <filesystem>
#include <memory>
#include <string>
#include <string_view>

#include "core/message.hpp"
#include "core/portable.hpp"
#include "nearmost/error.hpp"

namespace nearmost {

static_assert(std::endian::native == std::endian::little,
              "files hold numbers as they are in memory");

/// Larger pieces take fewer system calls, and smaller ones are still in the cache when they are
/// hashed.
inline constexpr int64_t kFilePieceBytes = int64_t{1} << 20;

class Source {
 public:
  explicit Source(const std::filesystem::path& path);
  /// It must outlive the source.
  explicit Source(std::string_view content);
  Source(const Source&) = delete;
  Source& operator=(const Source&) = delete;
  ~Source();

  /// As errors call it.
  const std::string& name() const { return name_; }
  int64_t size() const { return size_; }

  /// Throws FormatError if the file ends before that.
  void read(int64_t offset, void* to, int64_t bytes) const;
  /// All of a file, read-only.
  std::shared_ptr<void> map() const;

  template <class... Parts>
  [[noreturn]] void refuse(const Parts&... reason) const {
    throw FormatError(message(name_, " is damaged: ", reason...));
  }
  [[noreturn]] void refuse_as_short(int64_t needed) const;

 private:
  std::string name_;
  std::string_view content_;
  int descriptor_ = -1;
  int64_t size_ = 0;
};

class Sink {
 public:
  Sink() = default;
  Sink(const Sink&) = delete;
  Sink& operator=(const Sink&) = delete;
  virtual ~Sink() = default;

  virtual void write(int64_t offset, const void* from, int64_t bytes) = 0;
};

class MemorySink final : public Sink {
 public:
  void write(int64_t offset, const void* from, int64_t bytes) override;
  std::string take() { return std::move(content_); }

 private:
  std::string content_;
};

/// Writes a draft beside the target, which it removes unless it is committed.
class FileSink final : public Sink {
 public:
  explicit FileSink(const std::filesystem::path& path);
  ~FileSink() override;

  void write(int64_t offset, const void* from, int64_t bytes) override;
  /// Waits until the draft is on the disk.
  void sync();
  /// Puts the draft in the target's place.
  void commit();

 private:
  std::filesystem::path path_;
  std::filesystem::path target_;  ///< past any symbolic links
  std::filesystem::path draft_;
  int descriptor_ = -1;
  int64_t flushing_ = 0;  ///< the bytes before this are on their way to the disk
};

}  // namespace nearmost
