// An index as the sections of a file, and back.
#include "index/own_file.hpp"

#include <algorithm>

#include "core/element.hpp"
#include "graph/build.hpp"
#include "runtime/afar.hpp"
#include "storage/archive.hpp"

namespace nearmost {
namespace {

constexpr int64_t kLargestWidth = int64_t{1} << 31;
constexpr int64_t kLargestCount = int64_t{1} << 48;

enum IdOrder : uint8_t { kNumbered, kAscending, kUnordered };

/// The first section.
struct Facts {
  int64_t rows = 0;
  int64_t width = 0;
  int64_t dtype = 0;
  int64_t metric = 0;
  double p = 0;
  int64_t id_order = kNumbered;
  uint64_t next_id = 0;
  int64_t has_groups = 0;
  int64_t has_graph = 0;
  int64_t degree = 0;
  uint64_t seed = 0;
  int64_t built_rows = 0;
  int64_t changes = 0;
  int64_t is_imported = 0;
  int64_t samples = 0;
  int64_t sample_dtype = 0;
  int64_t points = 0;

  Matrix matrix(int64_t count, int64_t type) const {
    return {nullptr, static_cast<DType>(type), count, width, width};
  }

  Formula formula() const {
    const auto named = static_cast<Metric>(metric);
    return formula_of(named, named == Metric::minkowski ? std::optional(p) : std::nullopt);
  }

  bool is_possible(int64_t file_bytes) const {
    const auto is_within = [](int64_t value, auto least, auto most) {
      return value >= static_cast<int64_t>(least) && value <= static_cast<int64_t>(most);
    };
    const auto is_readable = [&](int64_t count, int64_t type) {
      return is_within(count, 0, file_bytes / width) && is_within(type, 0, DType::uint8) &&
             (!is_bit_metric(static_cast<Metric>(metric)) ||
              static_cast<DType>(type) == DType::uint8);
    };
    return is_within(width, 1, kLargestWidth) && is_within(metric, 0, Metric::bit_jaccard) &&
           (static_cast<Metric>(metric) != Metric::minkowski || p >= 1) &&
           is_readable(rows, dtype) && is_within(id_order, kNumbered, kUnordered) &&
           next_id >= static_cast<uint64_t>(rows) && next_id <= uint64_t{1} << 63U &&
           (has_graph == 0 ||
            (is_within(degree, kSmallestDegree, kLargestDegree) &&
             is_within(built_rows, 0, kMostNodes) && rows <= kMostNodes &&
             is_within(changes, 0, kLargestCount) && is_within(points, 0, file_bytes) &&
             (samples == 0 || is_readable(samples, sample_dtype))));
  }
};

IdOrder order_of(const std::vector<int64_t>& ids) {
  if (!std::ranges::is_sorted(ids)) return kUnordered;
  return ids.empty() || ids.back() + 1 == std::ssize(ids) ? kNumbered : kAscending;
}

class Writer {
 public:
  explicit Writer(Call& call) : call_(call) {}

  /// The values, and below the matrix and the list, must last until `write`.
  template <class T>
  void add(const T* values, std::size_t count) {
    sections_.emplace_back([=](const TakePiece& take) { take(values, count * sizeof(T)); });
  }

  /// Rows on the call's device or afar: those of `rows`, in order.
  void add(const Matrix& matrix, const std::vector<int64_t>* rows = nullptr) {
    sections_.emplace_back([this, matrix, rows](const TakePiece& take) {
      const int64_t total = rows != nullptr ? std::ssize(*rows) : matrix.count;
      const int64_t step =
          divide_up(kFilePieceBytes, std::max<int64_t>(matrix.width, 1) * size_of(matrix.dtype));
      for (int64_t first = 0; first < total; first += step) {
        const int64_t count = std::min(step, total - first);
        const int64_t start = rows != nullptr ? (*rows)[first] : first;
        const bool is_run = rows == nullptr || (*rows)[first + count - 1] == start + count - 1;
        at_rows(call_, matrix, [&](Call& reader, const Matrix& near) {
          const Resident piece =
              is_run ? Resident{near.slice(start, count), nullptr}
                     : gather(reader, near,
                              std::vector(rows->begin() + first, rows->begin() + first + count));
          pass_on(input_of(reader, "index", piece.matrix), take);
        });
        call_.advance(rows != nullptr ? static_cast<double>(first + count) : 0);
      }
    });
  }

  void write(Sink& sink) const {
    write_archive(sink, static_cast<int>(sections_.size()),
                  [&](int i, const TakePiece& take) { sections_[i](take); });
  }

 private:
  void pass_on(const Input& input, const TakePiece& take) {
    const Matrix& piece = input.matrix;
    if (input.memory == Memory::host() && input.is_dense()) return take(piece.data, input.bytes());
    buffer_.resize(input.bytes());
    call_.queue().wait();
    Call host(call_, backend_of(Memory::host()));
    copy_into(host, input, piece.dtype, buffer_.data());
    take(buffer_.data(), input.bytes());
  }

  Call& call_;
  std::vector<std::function<void(const TakePiece&)>> sections_;
  std::vector<char> buffer_;
};

class Reader {
 public:
  Reader(const std::shared_ptr<const Source>& source, const LoadOptions& options)
      : source_(source),
        archive_(*source),
        verifies_(options.verify.value_or(!options.mmap)),
        mapping_(options.mmap ? source->map() : nullptr) {}

  /// Always verified.
  template <class T>
  std::vector<T> values(std::string_view name, int64_t count) {
    const Section section = archive_.next(name, count * int64_t{sizeof(T)});
    std::vector<T> values(count);
    read_section(*source_, section, true, values.data(), [](const void*, int64_t) {});
    return values;
  }

  /// On the call's device: in `memory`, if that is given.
  Buffer array(Call& call, std::string_view name, int64_t bytes, Buffer memory = nullptr) {
    const Section section = archive_.next(name, bytes);
    if (!verifies_) unverified_.push_back(section);
    const bool is_on_host = call.backend().memory() == Memory::host();
    const bool is_mapped = mapping_ && is_on_host;
    if (is_mapped) memory = Buffer(mapping_, static_cast<char*>(mapping_.get()) + section.offset);
    if (is_mapped && !verifies_) return memory;
    if (!memory) memory = call.queue().allocate(bytes, Use::kept);
    int64_t done = 0;
    read_section(*source_, section, verifies_, is_on_host && !is_mapped ? memory.get() : nullptr,
                 [&](const void* piece, int64_t size) {
                   if (!is_on_host)
                     call.queue().copy(static_cast<char*>(memory.get()) + done, piece, size);
                   done += size;
                   call.advance(static_cast<double>(section.offset + done));
                 });
    return memory;
  }

  /// Mapped rows stay in the file, whatever the device.
  Shelf rows(Call& call, Matrix shape, int64_t beside_row) {
    shape.is_afar = call.backend().memory() != Memory::host();
    Resident rows =
        mapping_ ? Resident{shape, nullptr} : room_for_rows(call, shape, beside_row, Use::kept);
    rows.owner = at_rows(call, rows.matrix, [&](Call& writer, const Matrix& near) {
      return array(writer, "rows", bytes_of({near.count, near.width}, near.dtype), rows.owner);
    });
    rows.matrix.data = rows.owner.get();
    return {rows, !mapping_};
  }

  Resident resident(Call& call, std::string_view name, Matrix matrix) {
    const Buffer memory = array(call, name, matrix.count * matrix.width * size_of(matrix.dtype));
    matrix.data = memory.get();
    return {matrix, memory};
  }

  Column column(Call& call, std::string_view name, int64_t rows) {
    Call host(call, backend_of(Memory::host()));
    return {call, {resident(host, name, {nullptr, DType::int64, rows, 1, 1}), !mapping_}};
  }

  /// Returns what verifies the rest, if there is any.
  std::function<void(Call&)> finish() const {
    archive_.expect_end();
    if (unverified_.empty()) return {};
    return [source = source_, sections = unverified_](Call& call) {
      for (const Section& section : sections)
        read_section(*source, section, true, nullptr,
                     [&](const void*, int64_t) { call.advance(0); });
    };
  }

 private:
  std::shared_ptr<const Source> source_;
  Archive archive_;
  bool verifies_;
  Buffer mapping_;
  std::vector<Section> unverified_;
};

Table read_table(Call& call, Reader& reader, const Facts& facts) {
  Table table{
      .backend = &call.backend(),
      .metric = static_cast<Metric>(facts.metric),
      .formula = facts.formula(),
      .graph_row_bytes = facts.has_graph != 0 ? graph_row_bytes(facts.width, facts.degree) : 0,
      .numbered_rows = facts.id_order == kNumbered ? facts.rows : 0,
      .ids_ascend = facts.id_order != kUnordered,
      .next_id = facts.next_id};
  table.rows =
      reader.rows(call, facts.matrix(facts.rows, facts.dtype), table.beside_row(call, facts.width));
  if (facts.id_order != kNumbered) table.ids = reader.column(call, "ids", facts.rows);
  if (facts.has_groups != 0) table.groups = reader.column(call, "groups", facts.rows);
  return table;
}

Linked read_graph(Call& call, Reader& reader, const Facts& facts, const Source& source) {
  const Metric metric = facts.formula().metric;
  const GraphShape shape = reader.values<GraphShape>("the graph's shape", 1)[0];
  if (!shape.is_possible(facts.rows, facts.width, metric))
    source.refuse("its graph's shape is impossible");
  const auto points = reader.values<Calibration::Point>("calibration", facts.points);
  const Resident samples =
      facts.samples > 0
          ? reader.resident(call, "sample queries", facts.matrix(facts.samples, facts.sample_dtype))
          : Resident{};
  return {{shape, facts.width, metric,
           [&](std::string_view name, int64_t bytes) { return reader.array(call, name, bytes); }},
          static_cast<int>(facts.degree),
          facts.seed,
          std::make_shared<Calibration>(facts.seed, samples, points),
          facts.built_rows,
          facts.changes,
          facts.is_imported != 0};
}

}  // namespace

void write_index(Call& call, const Version& version, Sink& sink) {
  const Table& table = version.table;
  const std::vector<int64_t> kept = table.removed.list_rest(table.count());
  const std::vector<int64_t> ids = table.ids_of(kept);
  const std::vector<int64_t> groups = table.groups ? table.groups_of(kept) : std::vector<int64_t>();
  Facts facts{table.size(),
              table.matrix().width,
              static_cast<int64_t>(table.matrix().dtype),
              static_cast<int64_t>(table.metric),
              table.formula.p,
              order_of(ids),
              table.next_id,
              table.groups ? 1 : 0,
              version.linked ? 1 : 0};
  Writer writer(call);
  writer.add(&facts, 1);
  writer.add(table.matrix(), &kept);
  if (facts.id_order != kNumbered) writer.add(ids.data(), ids.size());
  if (table.groups) writer.add(groups.data(), groups.size());
  if (!version.linked) return writer.write(sink);

  const Linked linked =
      table.removed.count() > 0 ? keeping(call, *version.linked, kept) : *version.linked;
  const std::vector<Calibration::Point> points = linked.calibration->points();
  const Matrix& samples = linked.calibration->queries().matrix;
  facts.degree = linked.degree;
  facts.seed = linked.seed;
  facts.built_rows = linked.built_rows;
  facts.changes = linked.changes;
  facts.is_imported = linked.is_imported ? 1 : 0;
  facts.samples = samples.count;
  facts.sample_dtype = static_cast<int64_t>(samples.dtype);
  facts.points = std::ssize(points);
  writer.add(&linked.graph.shape(), 1);
  writer.add(points.data(), points.size());
  if (samples.count > 0) writer.add(samples);
  for (const GraphArray& array : linked.graph.arrays())
    writer.add({array.memory.get(), DType::uint8, array.bytes, 1, 1});
  writer.write(sink);
}

std::shared_ptr<IndexState> read_index(const std::shared_ptr<const Source>& source,
                                       const LoadOptions& options) {
  Reader opened(source, options);
  const Facts facts = opened.values<Facts>("facts", 1)[0];
  if (!facts.is_possible(source->size())) source->refuse("its header's counts are impossible");
  const auto metric = static_cast<Metric>(facts.metric);
  const bool is_theirs = lower_case(options.metric) == "l2" && metric == Metric::sqeuclidean;
  if (!options.metric.empty() && !is_theirs && parse_metric(options.metric) != metric) {
    throw ValueError(message("metric is '", options.metric, "' but ", source->name(),
                             " was built for ", name_of(metric), "; leave it out"));
  }
  Job job = Table::job_for({"data", facts.matrix(facts.rows, facts.dtype), Memory::host()},
                           facts.formula());
  job.total = source->size();
  return IndexState::make(options.call, job, [&](Call& call) {
    Reader reader = opened;
    Version version{read_table(call, reader, facts)};
    Table& table = version.table;
    if (facts.has_graph != 0) {
      version.linked = read_graph(call, reader, facts, *source);
      version.is_graph_mapped = options.mmap && call.backend().memory() == Memory::host();
      table.sealed_rows = version.linked->graph.rows();
    }
    table.add_parts(call, 0);
    version.verify = reader.finish();
    call.stats().path = options.mmap ? "map" : "load";
    return version;
  });
}

}  // namespace nearmost
