// Saving an index, and opening one from any file that nearmost reads.
#include "nearmost/files.hpp"

#include "index/import.hpp"
#include "index/own_file.hpp"
#include "runtime/devices.hpp"
#include "storage/archive.hpp"

namespace nearmost {
namespace {

/// Writes the current version, after unlinking from its graph the rows that were removed.
void write_current(IndexState& state, const CallOptions& options, Sink& sink,
                   const std::function<void()>& flush) {
  std::shared_ptr<const Version> version = state.current();
  version->table.check_device(options.device);
  Call call(*version->table.backend, options, version->table.size());
  const auto has_dead_nodes = [](const Version& some) {
    return some.linked && some.linked->unmended(some.table) > 0;
  };
  if (version->verify || has_dead_nodes(*version)) {
    version = state.update(
        call,
        [&](Call& /*call*/, Version& next) {
          if (has_dead_nodes(next)) link_all(call, next);
        },
        [] {});
  }
  write_index(call, *version, sink);
  flush();
  call.stats().path = "save";
  call.finish();
}

AnyIndex open(const std::shared_ptr<const Source>& source, const LoadOptions& options) {
  if (source->size() == 0) throw FormatError(source->name() + " is empty");
  auto state = is_archive(*source) ? read_index(source, options) : import_index(*source, options);
  if (state->current()->linked) return GraphIndex(std::move(state));
  return ExactIndex(std::move(state));
}

}  // namespace

void Index::save(const std::filesystem::path& path, const CallOptions& options) const {
  FileSink sink(path);
  write_current(state(), options, sink, [&] { sink.sync(); });
  sink.commit();
}

std::string Index::to_bytes(const CallOptions& options) const {
  MemorySink sink;
  write_current(state(), options, sink, [] {});
  return sink.take();
}

AnyIndex load(const std::filesystem::path& path, const LoadOptions& options) {
  LoadOptions settled = options;
  std::string& device = settled.call.device;
  if (options.mmap && (device.empty() || is_auto(device))) device = "cpu";
  return open(std::make_shared<const Source>(path), settled);
}

AnyIndex from_bytes(std::string_view content, const LoadOptions& options) {
  if (options.mmap) throw ValueError("mmap is set, but only a file can be mapped");
  return open(std::make_shared<const Source>(content), options);
}

}  // namespace nearmost
