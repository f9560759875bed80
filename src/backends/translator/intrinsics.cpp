// The names that the translator itself provides. backends/portable/intrinsics.hpp says what those
// for kernels do.
#include <algorithm>
#include <utility>

#include "backends/translator/evaluator.hpp"

namespace nearmost::translator {

std::optional<Value> Evaluator::intrinsic() {
  const Token* name = at_;
  const auto flag = [&](bool value) { return objects_.make({Kind::boolean, value ? 1U : 0U}); };
  const auto type_argument = [&] { return read_template_arguments().front().type; };
  if (takes("sizeof") || takes("alignof")) {
    expect("(");
    const Type* type = read_declarator(read_type()).type;
    expect(")");
    return objects_.make(integer(*name == "sizeof" ? type->size : type->alignment, Kind::u64));
  }
  if (takes("is_same_v")) {
    const Values types = read_template_arguments();
    return flag(types[0].type == types[1].type);
  }
  if (takes("is_integral_v")) {
    const Type* type = type_argument();
    return flag(type->form == Type::Form::number && !is_float(type->kind));
  }
  if (takes("is_signed_v")) return flag(type_argument()->is_signed);
  if (takes("from_bits")) {
    const Type* type = type_argument();
    return objects_.make(arithmetic_.reinterpret(objects_.read(primary()), type->kind), type);
  }
  if (takes("native")) return native(type_argument());
  if (takes("known")) return know(primary());
  if (takes("is_known")) return flag(objects_.read(primary()).is_constant());
  if (takes("loaded_pointers_lie_with")) {
    objects_.regions.join(primary().cell->region, objects_.loaded_region());
    return Value{};
  }
  if (!takes("group_array")) return std::nullopt;
  const Type* type = type_argument();
  const int64_t count = objects_.constant(primary());
  Value& array = group_arrays_[{name, objects_.types.array_of(type, count)}];
  return array = array.type != nullptr ? array : objects_.allocate(Space::group, type, count);
}

/// `native<Result>("operation", operands...)` is what the language spells for that operation.
Value Evaluator::native(const Type* result) {
  const Token* open = std::exchange(at_, at_->after());
  const std::string_view operation = open[1].text.substr(1, open[1].text.size() - 2);
  const Detour detour(*this, open + 2, scope_);
  Values values;
  while (takes(",")) values.push_back(assignment());
  if (operation.starts_with("atomic_"))
    return objects_.make(objects_.access(operation, values[0], 0, 4, objects_.read(values[1])));
  std::vector<Scalar> operands;
  for (const Value& value : values) operands.push_back(objects_.read(value));
  if (result->is_scalar()) return objects_.make(code_.define(result->kind, operation, operands));
  code_.add({Statement::Form::effect, {}, operation, operands});
  return {};
}

/// Turns arguments into the constants that they are in this launch.
Value Evaluator::know(const Value& value) {
  objects_.for_each_scalar(value, [&](const Value& each, int64_t /*offset*/) {
    Cell& cell = *each.cell;
    if (cell.scalar.is_constant()) return;
    if (cell.argument < 0) at_->refuse("only a kernel's own arguments can be known");
    Assumption assumption{{cell.argument, static_cast<int>(each.type->size)}};
    assumption.value = assumption.place.read(request_.arguments);
    assumptions_.push_back(assumption);
    cell.scalar = {cell.scalar.kind, assumption.value};
  });
  return value;
}

}  // namespace nearmost::translator
