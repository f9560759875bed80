// Users' kernels: the cache, and the checks before a launch.
#include "nearmost/kernel.hpp"

#include <algorithm>
#include <cfloat>
#include <map>
#include <mutex>
#include <utility>

#include "core/element.hpp"
#include "core/message.hpp"
#include "runtime/arrays.hpp"
#include "runtime/devices.hpp"

namespace nearmost {

struct KernelState {
  Backend* backend;
  std::string name;
  std::string source;
  std::vector<std::string> options{};
  std::shared_ptr<Program> program{};  ///< null for a built-in kernel
};

namespace {

/// Every kernel that was compiled, oldest first.
class Cache {
 public:
  static Cache& instance() {
    static auto* const cache = new Cache;
    return *cache;
  }

  std::vector<std::shared_ptr<const KernelState>> of(const Backend& backend) {
    const std::scoped_lock lock(mutex_);
    return by_device_[backend.name()];
  }

  /// The lock is not held while compiling. Of two threads that compile alike, the first is kept.
  std::shared_ptr<const KernelState> get(KernelState wanted) {
    if (auto known = find(wanted, false)) return known;
    wanted.program = wanted.backend->compile(wanted.source, wanted.name, wanted.options);
    return find(wanted, true);
  }

 private:
  std::shared_ptr<const KernelState> find(const KernelState& wanted, bool adds) {
    const std::scoped_lock lock(mutex_);
    auto& all = by_device_[wanted.backend->name()];
    for (const auto& known : all) {
      if (known->name == wanted.name && known->options == wanted.options &&
          known->source == wanted.source)
        return known;
    }
    return adds ? all.emplace_back(std::make_shared<const KernelState>(wanted)) : nullptr;
  }

  std::mutex mutex_;
  std::map<std::string, std::vector<std::shared_ptr<const KernelState>>> by_device_;
};

LaunchAxes axes_of(std::string_view name, const Shape& shape, const LaunchAxes& largest) {
  LaunchAxes axes{1, 1, 1};
  bool fits = !shape.empty() && shape.size() <= axes.size();
  for (std::size_t i = 0; fits && i < shape.size(); ++i) {
    axes[i] = shape[i];
    fits = shape[i] >= 1 && shape[i] <= largest[i];
  }
  if (fits) return axes;
  throw ValueError(message(name, " is ", describe(shape),
                           "; pass one to three lengths from 1 up to ",
                           describe({largest.begin(), largest.end()})));
}

/// Turns an argument into the bytes that its parameter takes.
class Binder {
 public:
  Binder(const KernelState& kernel, std::size_t place)
      : kernel_(kernel), place_(place), parameter_(kernel.program->signature().parameters[place]) {}

  uint64_t operator()(const ArrayView& array) const {
    if (!parameter_.is_pointer) refuse<TypeError>("an array; pass a number");
    if (array.memory != kernel_.backend->memory()) {
      refuse<ValueError>("an array on ", backend_of(array.memory).name(), "; copy it to ",
                         kernel_.backend->name(), " with asarray");
    }
    if (parameter_.dtype.value_or(array.dtype) != array.dtype)
      refuse<TypeError>("an array of ", name_of(array.dtype), "; pass one of ",
                        name_of(*parameter_.dtype));
    if (array.size() > 0 && !input_of("an argument", array).is_dense())
      refuse<ValueError>("not contiguous; copy it");
    return reinterpret_cast<uintptr_t>(array.data);
  }

  template <class Number>
  uint64_t operator()(Number number) const {
    if (parameter_.is_pointer) refuse<TypeError>("a number; pass an array");
    if (!parameter_.dtype)
      refuse<TypeError>("a number; only numbers and pointers can be passed, so change the kernel");
    return with_any_type(*parameter_.dtype, [&]<class T>(T /*element*/) -> uint64_t {
      if constexpr (std::is_same_v<T, double>) {
        return from_bits<uint64_t>(static_cast<double>(number));
      } else if constexpr (std::is_same_v<T, float>) {
        const auto wide = static_cast<double>(number);
        if (std::isfinite(wide) && std::abs(wide) > FLT_MAX)
          refuse<ValueError>(number, ", which does not fit");
        return from_bits<uint32_t>(static_cast<float>(wide));
      } else if constexpr (std::is_same_v<T, Float16> || std::is_same_v<T, BFloat16>) {
        refuse<TypeError>("a number; let the kernel take a float");
      } else if constexpr (std::is_floating_point_v<Number>) {
        refuse<TypeError>(number, ", a floating-point number; pass an integer");
      } else {
        if constexpr (std::is_integral_v<T>) {
          if (std::in_range<T>(number)) return static_cast<uint64_t>(number);
        } else if (number == 0 || number == 1) {
          return number;
        }
        refuse<ValueError>(number, ", which does not fit");
      }
    });
  }

 private:
  template <class Error, class... Parts>
  [[noreturn]] void refuse(const Parts&... parts) const {
    throw Error(message("parameter ", place_, " of ", kernel_.name, " is ", parameter_.type,
                        " but its argument is ", parts...));
  }

  const KernelState& kernel_;
  std::size_t place_;
  const Parameter& parameter_;
};

}  // namespace

const std::string& Kernel::name() const { return state_->name; }
const std::string& Kernel::source() const { return state_->source; }
bool Kernel::is_built_in() const { return !state_->program; }

std::vector<std::string> Kernel::parameters() const {
  std::vector<std::string> types;
  if (is_built_in()) return types;
  for (const Parameter& parameter : state_->program->signature().parameters)
    types.push_back(parameter.type);
  return types;
}

void Kernel::launch(std::span<const KernelArgument> arguments, const LaunchOptions& options) const {
  if (is_built_in())
    throw TypeError(message(name(), " is built in, and runs only within nearmost's own calls"));
  const Signature& signature = state_->program->signature();
  if (arguments.size() != signature.parameters.size()) {
    throw TypeError(message(name(), " takes ", signature.parameters.size(),
                            " arguments but was given ", arguments.size()));
  }
  const LaunchAxes grid = axes_of("grid", options.grid, signature.largest_grid);
  const LaunchAxes block = axes_of("block", options.block, signature.largest_block);
  if (block[0] * block[1] * block[2] > signature.most_threads) {
    throw ValueError(message("block is ", describe(options.block), "; ", name(),
                             " can have at most ", signature.most_threads, " threads in a block"));
  }
  if (block != signature.fixed_block.value_or(block)) {
    throw ValueError(
        message("block is ", describe(options.block), " but the source of ", name(), " says ",
                describe({signature.fixed_block->begin(), signature.fixed_block->end()})));
  }
  if (options.shared < 0 || options.shared > signature.most_shared)
    throw ValueError(message("shared is ", options.shared, "; pass from 0 to ",
                             signature.most_shared, " bytes"));
  if (options.stream.handle != nullptr &&
      Memory::cuda(options.stream.device) != state_->backend->memory())
    throw ValueError(message("stream is one of cuda:", options.stream.device, " but ", name(),
                             " was compiled for ", state_->backend->name()));
  std::vector<uint64_t> words;
  std::vector<int64_t> sizes;
  for (const KernelArgument& argument : arguments) {
    words.push_back(std::visit(Binder(*state_, words.size()), argument));
    const auto* array = std::get_if<ArrayView>(&argument);
    sizes.push_back(array != nullptr ? bytes_of(array->shape, array->dtype) : 0);
  }
  state_->program->launch(words, sizes, grid, block, options.shared, options.stream);
  if (options.wait) state_->backend->open(options.stream, {})->wait();
}

Kernel compile(std::string_view device, std::string_view source, std::string_view name,
               const std::vector<std::string>& compiler_options) {
  return Kernel(Cache::instance().get(
      {&backend_named(device), std::string(name), std::string(source), compiler_options}));
}

std::vector<Kernel> kernels(std::string_view device) {
  Backend& backend = backend_named(device);
  std::vector<Kernel> all;
  for (const BuiltIn& each : backend.built_in())
    all.emplace_back(std::make_shared<const KernelState>(
        KernelState{&backend, std::string(each.name), std::string(each.source)}));
  for (auto& compiled : Cache::instance().of(backend)) all.emplace_back(std::move(compiled));
  return all;
}

}  // namespace nearmost
