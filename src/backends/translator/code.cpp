// Collects statements, and leaves out those that are not needed.
#include "backends/translator/code.hpp"

#include <algorithm>
#include <iterator>
#include <ranges>
#include <utility>

namespace nearmost::translator {
namespace {

using Form = Statement::Form;

void move_rest(Statements& from, Statements::iterator first, Statements& to) {
  to.insert(to.end(), std::make_move_iterator(first), std::make_move_iterator(from.end()));
  from.erase(first, from.end());
}

bool ends_in_exit(const Statements& list, int label) {
  return !list.empty() && list.back().form == Form::exit && list.back().label == label;
}

/// `if (c) { a; exit; } b;` becomes `if (c) { a; } else { b; }`.
void drop_last_exits(Statements& list, int label) {
  const auto fork = std::ranges::find_if(list, [&](const Statement& each) {
    return each.form == Form::branch && ends_in_exit(each.body, label);
  });
  if (fork != list.end()) move_rest(list, fork + 1, fork->otherwise);
  if (ends_in_exit(list, label)) list.pop_back();
  if (list.empty() || list.back().form != Form::branch) return;
  drop_last_exits(list.back().body, label);
  drop_last_exits(list.back().otherwise, label);
}

class Liveness {
 public:
  explicit Liveness(int names) : is_used_(names) {}

  /// Returns whether it found more names in use.
  bool spread(const Statements& list) {
    has_grown_ = false;
    mark(list);
    return has_grown_;
  }

  void sweep(Statements& list) const {
    for (Statement& statement : list) {
      sweep(statement.body);
      sweep(statement.otherwise);
    }
    std::erase_if(list, [&](const Statement& statement) {
      return !matters(statement) && statement.body.empty() && statement.otherwise.empty();
    });
  }

 private:
  bool matters(const Statement& statement) const {
    if (statement.form == Form::effect || statement.form == Form::exit) return true;
    if (statement.form == Form::access && statement.operation != "load") return true;
    return !statement.result.is_constant() && is_used_[statement.result.name];
  }

  bool mark(const Statements& list) {
    bool is_any = false;
    for (const Statement& statement : std::views::reverse(list)) {
      const bool in_body = mark(statement.body);
      if (!mark(statement.otherwise) && !in_body && !matters(statement)) continue;
      is_any = true;
      for (const Scalar& operand : statement.operands) {
        if (operand.is_constant() || is_used_[operand.name]) continue;
        is_used_[operand.name] = has_grown_ = true;
      }
    }
    return is_any;
  }

  std::vector<bool> is_used_;
  bool has_grown_ = false;
};

}  // namespace

void Statement::for_each(const std::function<void(const Statement&)>& visit) const {
  visit(*this);
  for (const Statement& inner : body) inner.for_each(visit);
  for (const Statement& inner : otherwise) inner.for_each(visit);
}

bool Statement::exits(int from) const {
  bool found = false;
  for_each([&](const Statement& each) { found |= each.form == Form::exit && each.label == from; });
  return found;
}

void Code::add(Statements statements) { move_rest(statements, statements.begin(), current_); }

Statements Code::record(const std::function<void()>& write) {
  Statements outer = std::exchange(current_, {});
  write();
  return std::exchange(current_, std::move(outer));
}

void Code::add_block(int label, Statements body) {
  drop_last_exits(body, label);
  Statement block{.form = Form::block, .label = label};
  move_rest(body,
            std::ranges::find_if(body, [&](const Statement& each) { return each.exits(label); }),
            block.body);
  add(std::move(body));
  if (!block.body.empty()) add(std::move(block));
}

Statements Code::finish() {
  Liveness liveness(names_);
  while (liveness.spread(current_)) {
  }
  liveness.sweep(current_);
  return std::move(current_);
}

}  // namespace nearmost::translator
