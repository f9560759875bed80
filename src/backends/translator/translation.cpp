// Translates a kernel: finds its declarations, evaluates it, and lists what it needs at a launch.
#include "backends/translator/translation.hpp"

#include <algorithm>
#include <mutex>

#include "backends/translator/evaluator.hpp"

namespace nearmost::translator {
namespace {

/// Every built-in file, and for each kernel's file all that it can see.
class Files {
 public:
  const Declarations& visible_in(std::string_view file) {
    const std::scoped_lock lock(mutex_);
    if (const auto known = visible_.find(file); known != visible_.end()) return known->second;
    Declarations found;
    std::set<std::string_view> taken;
    add("library", found, taken);  // first, so that its functions stand in for the host's
    add(file, found, taken);
    return visible_[file] = std::move(found);
  }

 private:
  void add(std::string_view name, Declarations& found, std::set<std::string_view>& taken) {
    for (const auto list : {built_in_portable(), built_in_headers()}) {
      const auto file =
          std::ranges::find_if(list, [&](const BuiltIn& each) { return each.name == name; });
      if (file == list.end() || !taken.insert(name).second) continue;
      const Source& source = sources_.try_emplace(name, name, file->source).first->second;
      found.add(source.tokens.data(), false);
      for (const std::string_view included : source.includes) add(included, found, taken);
    }
  }

  std::mutex mutex_;
  std::map<std::string_view, Source> sources_;
  std::map<std::string_view, Declarations> visible_;
};

void note_access(const Statement& access, Region& region) {
  region.widest_access = std::max(region.widest_access, access.bytes);
  region.has_atomics |= access.operation.starts_with("atomic_");
  if (access.operation == "load") return;
  region.narrowest_write =
      std::min(region.narrowest_write > 0 ? region.narrowest_write : access.bytes, access.bytes);
}

/// Numbers the words and the regions that are still used.
void renumber(Statements& list, Regions& regions, std::map<int, int>& numbers, Translation& into) {
  for (Statement& statement : list) {
    if (statement.form == Statement::Form::argument) {
      into.words.push_back({statement.label, statement.bytes});
      statement.label = static_cast<int>(into.words.size() - 1);
    } else if (statement.form == Statement::Form::access) {
      const auto [known, is_new] = numbers.emplace(regions.find(statement.label), numbers.size());
      if (is_new) into.regions.push_back(regions[statement.label]);
      statement.label = known->second;
      note_access(statement, into.regions[statement.label]);
    }
    renumber(statement.body, regions, numbers, into);
    renumber(statement.otherwise, regions, numbers, into);
  }
}

}  // namespace

Evaluator::Evaluator(const Declarations& declarations, const Request& request, Findings& findings)
    : request_(request),
      findings_(findings),
      arithmetic_(code_, request.floats,
                  [this](std::string_view name, const std::vector<Scalar>& arguments) {
                    return call_library(name, arguments);
                  }),
      objects_(code_, arithmetic_, findings, at_),
      globals_(open_scope(nullptr)),
      scope_(open_scope(globals_)) {
  const auto flag = [&](bool value) { return objects_.make({Kind::boolean, value ? 1U : 0U}); };
  Types& types = objects_.types;
  globals_->declarations = &declarations;
  globals_->names = {{"true", flag(true)},
                     {"false", flag(false)},
                     {"nullptr", objects_.zero(types.pointer_to(types.nothing()))},
                     {"kHasFloat64", flag(request.floats.has_float64)},
                     {"kAreFloatsStrict", flag(request.floats.are_strict)},
                     {"kGroupThreads", objects_.make(integer(request.threads))}};
  for (const auto& [name, type] : types.built_in())
    globals_->names.emplace_back(name, Value{Value::Form::type, type});
}

Translation Evaluator::run() {
  const Declaration& kernel = globals_->declarations->by_name.at(request_.kernel).front();
  const std::vector<const Token*> parameters = items_in(kernel.parameters);
  int64_t place = 0;
  for (std::size_t i = 0; i + 1 < parameters.size(); ++i) {
    at_ = parameters[i];
    const Declarator parameter = read_declarator(read_type());
    if (parameter.type == nullptr) parameters[i]->refuse("this type is unknown");
    scope_->names.emplace_back(parameter.name->text,
                               objects_.argument(parameter.type, static_cast<int>(place)));
    place += round_up(parameter.type->size, kArgumentAlignment);
  }
  if (place != std::ssize(request_.arguments))
    kernel.name->refuse("the host lays its arguments out otherwise");
  run_body(kernel.body, {});

  Translation translation{request_.threads, assumptions_, code_.finish()};
  std::map<int, int> numbers;
  renumber(translation.statements, objects_.regions, numbers, translation);
  return translation;
}

bool Translation::serves(const Request& request) const {
  return threads == request.threads &&
         std::ranges::all_of(assumptions, [&](const Assumption& each) {
           return each.place.read(request.arguments) == each.value;
         });
}

Translation translate(const Request& request) {
  static auto* const files = new Files;
  const Declarations& declarations = files->visible_in(stem_of(request.file));
  for (Findings findings;;) {
    const std::size_t known = findings.size();
    Translation translation = Evaluator(declarations, request, findings).run();
    if (findings.size() == known) return translation;
  }
}

}  // namespace nearmost::translator
