// Where a file's bytes come from and go to: the file system, or memory.
#include "storage/bytes.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <random>

namespace nearmost {
namespace {

namespace fs = std::filesystem;

[[noreturn]] void fail(const char* action, const fs::path& path, int code = errno) {
  throw fs::filesystem_error(action, path, {code, std::generic_category()});
}

/// Calls `move(done)` until that has moved `bytes`, or nothing. Returns how many were moved.
template <class Move>
int64_t move_all(const char* action, const fs::path& path, int64_t bytes, Move move) {
  int64_t done = 0;
  while (done < bytes) {
    const int64_t moved = move(done);
    if (moved == 0) break;
    if (moved < 0 && errno != EINTR) fail(action, path);
    done += std::max<int64_t>(moved, 0);
  }
  return done;
}

void check_name(const fs::path& path) {
  if (path.native().find('\0') != std::string::npos)
    throw ValueError("path has a null character; pass a file's name");
}

}  // namespace

Source::Source(const fs::path& path) : name_(path.string()) {
  check_name(path);
  // Without O_NONBLOCK, opening a pipe would wait for its writer.
  descriptor_ = open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (descriptor_ < 0) fail("reading", path);
  struct stat facts{};
  if (fstat(descriptor_, &facts) != 0 || !S_ISREG(facts.st_mode)) {
    close(descriptor_);
    fail("reading", path, S_ISDIR(facts.st_mode) ? EISDIR : ESPIPE);
  }
  size_ = facts.st_size;
}

Source::Source(std::string_view content)
    : name_("the index's content"), content_(content), size_(std::ssize(content)) {}

Source::~Source() {
  if (descriptor_ >= 0) close(descriptor_);
}

void Source::refuse_as_short(int64_t needed) const {
  refuse("it is cut short, with ", size_, " bytes where it needs at least ", needed);
}

void Source::read(int64_t offset, void* to, int64_t bytes) const {
  if (bytes > size_ - offset) refuse_as_short(offset + bytes);
  char* target = static_cast<char*>(to);
  if (descriptor_ < 0) {
    content_.copy(target, bytes, offset);
  } else if (move_all("reading", name_, bytes, [&](int64_t done) {
               return pread(descriptor_, target + done, bytes - done, offset + done);
             }) < bytes) {
    refuse("it was cut short while it was read");
  }
}

std::shared_ptr<void> Source::map() const {
  void* start = mmap(nullptr, size_, PROT_READ, MAP_SHARED, descriptor_, 0);
  if (start == MAP_FAILED) fail("mapping", name_);  // NOLINT(performance-no-int-to-ptr)
  return {start, [size = size_](void* mapped) { munmap(mapped, size); }};
}

void MemorySink::write(int64_t offset, const void* from, int64_t bytes) {
  if (offset > std::ssize(content_)) content_.resize(offset);
  content_.replace(offset, bytes, static_cast<const char*>(from), bytes);
}

FileSink::FileSink(const fs::path& path) : path_(path), target_(path) {
  check_name(path);
  if (path.empty()) fail("writing", path, ENOENT);
  const fs::file_status old = fs::status(path);
  if (fs::is_directory(old) || !path.has_filename()) fail("writing", path, EISDIR);
  if (fs::exists(old) && !fs::is_regular_file(old)) fail("writing", path, ESPIPE);
  if (fs::exists(old) && access(path.c_str(), W_OK) != 0) fail("writing", path);
  while (fs::is_symlink(target_)) target_ = target_.parent_path() / fs::read_symlink(target_);
  target_ = fs::absolute(target_);

  std::random_device random;
  draft_ = target_.parent_path() / message(".nearmost-", std::hex, random(), random(), ".tmp");
  const mode_t mode = fs::exists(old) ? static_cast<mode_t>(old.permissions()) : 0666;
  descriptor_ = open(draft_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
  if (descriptor_ < 0) fail("writing", path);
  if (fs::exists(old)) fchmod(descriptor_, mode);  // puts back what the umask took
}

FileSink::~FileSink() {
  close(descriptor_);
  if (!draft_.empty()) unlink(draft_.c_str());
}

void FileSink::write(int64_t offset, const void* from, int64_t bytes) {
  if (move_all("writing", path_, bytes, [&](int64_t done) {
        return pwrite(descriptor_, static_cast<const char*>(from) + done, bytes - done,
                      offset + done);
      }) < bytes)
    fail("writing", path_, ENOSPC);
#ifdef __linux__
  // The disk then works beside the writer, which stays so little ahead that `sync` is short.
  constexpr int64_t kFlushBytes = int64_t{16} << 20;
  constexpr int64_t kAheadBytes = 8 * kFlushBytes;
  if (offset + bytes < flushing_ + kFlushBytes) return;
  const auto flush = [&](int64_t first, unsigned flags) {
    // An error that this reports is not reported again by `sync`.
    if (sync_file_range(descriptor_, first, kFlushBytes, flags) != 0 &&
        (errno == EIO || errno == ENOSPC))
      fail("writing", path_);
  };
  flush(flushing_, SYNC_FILE_RANGE_WRITE);
  if (flushing_ >= kAheadBytes) flush(flushing_ - kAheadBytes, SYNC_FILE_RANGE_WAIT_BEFORE);
  flushing_ += kFlushBytes;
#endif
}

void FileSink::sync() {
  if (fsync(descriptor_) != 0) fail("writing", path_);
}

void FileSink::commit() {
  if (rename(draft_.c_str(), target_.c_str()) != 0) fail("writing", path_);
  draft_.clear();
  // The file is in place, whether or not its folder can be synced.
  const int folder = open(target_.parent_path().c_str(), O_RDONLY | O_CLOEXEC);
  if (folder < 0) return;
  fsync(folder);
  close(folder);
}

}  // namespace nearmost
