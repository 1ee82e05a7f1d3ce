#include "core/segments.hpp"

#include <cmath>
#include <variant>

#include "core/errors.hpp"
#include "core/reduction.hpp"
#include "core/type_table.hpp"

namespace dynreduce {
namespace {

void check_positions(const Positions& positions, std::string_view name, i64 least) {
  if (positions.type != Type::i64 && positions.type != Type::i32) {
    refuse("`{}` has elements of {}; it must be of i64 or i32", name, name_of(positions.type));
  }
  if (positions.length < least || positions.length > max_elements) {
    refuse("`{}` has length {}; it must be from {} to 2^48", name, positions.length, least);
  }
}

bool holds(Type type, i64 whole) {
  if (whole < 0 && !is_signed_integer(type)) return false;
  return exact_bits(type) >= 63 || (whole < 0 ? ~whole : whole) >> exact_bits(type) == 0;
}

bool holds(Type type, double real) {
  const double end = std::ldexp(1.0, exact_bits(type));
  return real == std::trunc(real) && real < end && real >= (is_signed_integer(type) ? -end : 0);
}

}  // namespace

void check_segments(const Problem& problem) {
  const Segments& segments = problem.segments.value();
  if (problem.transform) {
    refuse("{} is a transform, which takes no segments; only operations do",
           name_of(problem.transform->function));
  }
  if (!segments.offsets && !segments.take) {
    refuse("the segments have neither `offsets` nor `take`; give one of them, or both");
  }
  if (segments.offsets) check_positions(*segments.offsets, "offsets", 1);
  if (segments.take) check_positions(*segments.take, "take", 0);
}

void check_empty_fits(const EmptyValue& empty, const Computation& computation) {
  if (!empty) return;
  for (const OperationSpec& spec : computation.operations) {
    if (is_float(spec.output) || row_of(spec.op).yield == Yield::index) continue;
    std::visit(
        [&](auto value) {
          if (holds(spec.output, value)) return;
          refuse("`empty` is {}, which an output of {} cannot hold; choose one of its values",
                 value, name_of(spec.output));
        },
        *empty);
  }
}

}  // namespace dynreduce
