#include "compiler/stored_matrix.h"

#include <algorithm>

#include "compiler/index.h"
#include "ir/builder.h"

namespace tindra::compiler {
namespace {

using namespace ir;
using Pairs = Packing::Pairs;

constexpr int kMostDecodingSteps = 10;

// Where the elements of a matrix lie in an array.
struct Window {
  Value array;
  Index at;
  Shape extents;

  [[nodiscard]] Window onto(std::size_t input) const { return {array->inputs[input], at, extents}; }
};

// As far down as the positions stay linear.
Window beneath_views(Window w) {
  while (is_view(w.array->op)) {
    if (w.array->op != Op::Reshape) {
      const View view = coalesce(view_of(*w.array));
      const auto where = coordinates(w.at, w.extents, view.shape);
      if (!where) break;
      w.at = position_in(view, *where);
    }
    w.array = w.array->inputs[0];
  }
  return w;
}

// The matrix as a view with a first axis of extent 1. Null unless its rows or columns are
// contiguous, or it is one number.
Value as_view(const Window& w) {
  const Value flat = reshape(w.array, {w.array->size()});
  const Shape shape = with_leading(1, w.extents);
  if (w.at.stride(0) == 0 && w.at.stride(1) == 0)
    return broadcast(slice_axis(flat, 0, w.at.offset, 1), shape);
  for (const std::size_t along : {1, 0}) {
    const int64_t length = w.extents[along], lines = w.extents[1 - along];
    const int64_t pitch = lines == 1 ? length : w.at.stride(1 - along);
    if ((length > 1 && w.at.stride(along) != 1) || pitch < length ||
        w.at.offset + lines * pitch > flat->size())
      continue;
    const Value all = reshape(slice_axis(flat, 0, w.at.offset, lines * pitch), {1, lines, pitch});
    const Value used = slice_axis(all, 2, 0, length);
    return along == 1 ? used : matrix_transpose(used);
  }
  return nullptr;
}

bool is_byte(DType dtype) { return dtype == DType::Int8 || dtype == DType::UInt8; }

int wrapped(int value, DType dtype) {
  return dtype == DType::Int8 ? ((value + 128) & 255) - 128 : value & 255;
}

// What `x` is where the one array of bytes beneath it holds `byte`. That array goes to `source`.
std::optional<int> evaluate_on(const Value& x, int byte, Value& source, int steps = 0) {
  if (!is_byte(x->dtype()) || steps > kMostDecodingSteps) return std::nullopt;
  if (const std::optional<double> number = uniform_value(x)) return static_cast<int>(*number);
  if (!is_elementwise(x->op) && x->op != Op::Reshape) {
    if (!source) source = x;
    return source == x ? std::optional(wrapped(byte, x->dtype())) : std::nullopt;
  }
  const std::optional<int> a = evaluate_on(x->inputs[0], byte, source, steps + 1);
  if (!a || x->op == Op::Reshape) return a;
  if (x->op == Op::Cast || x->op == Op::Bitcast) return wrapped(*a, x->dtype());
  const std::optional<int> b =
      x->inputs.size() == 2 ? evaluate_on(x->inputs[1], byte, source, steps + 1) : std::nullopt;
  if (!b || ((x->op == Op::ShiftLeft || x->op == Op::ShiftRight) && (*b < 0 || *b > 7)))
    return std::nullopt;
  switch (x->op) {
    case Op::Add: return wrapped(*a + *b, x->dtype());
    case Op::Sub: return wrapped(*a - *b, x->dtype());
    case Op::And: return *a & *b;
    case Op::Or: return *a | *b;
    case Op::Xor: return *a ^ *b;
    case Op::ShiftLeft: return wrapped(*a << *b, x->dtype());
    case Op::ShiftRight: return *a >> *b;
    default: return std::nullopt;
  }
}

// The bytes whose low and high halves are the two pieces of `concat`, or null.
Value halved_bytes(const Node& concat, bool is_signed) {
  Value source;
  for (int byte = 0; byte < 256; ++byte) {
    for (const int half : {0, 1}) {
      const int bits = byte >> 4 * half & 15;
      if (evaluate_on(concat.inputs[half], byte, source) != (is_signed ? (bits ^ 8) - 8 : bits))
        return nullptr;
    }
  }
  return source;
}

// A number for each column in each group of rows.
struct Grouped {
  Value table;      // (1, groups, columns)
  Value indices;    // The group of each row. Null if the groups are equal runs of rows.
  int64_t run = 0;  // Otherwise, their length.
};

std::optional<Grouped> in_equal_runs(const Window& w, int64_t run) {
  const int64_t groups = w.extents[0] / run, step = w.at.stride(0);
  const Window split = beneath_views(
      {w.array, {w.at.offset, {step * run, step, w.at.stride(1)}}, {groups, run, w.extents[1]}});
  if (split.at.stride(1) != 0) return std::nullopt;
  const Value table = as_view({split.array,
                               {split.at.offset, {split.at.stride(0), split.at.stride(2)}},
                               {groups, w.extents[1]}});
  return table ? std::optional(Grouped{table, nullptr, run}) : std::nullopt;
}

std::optional<Grouped> grouped(const Window& given) {
  const Window w = beneath_views(given);
  const Node& x = *w.array;
  const int64_t depth = w.extents[0], columns = w.extents[1];
  if (w.at.stride(0) == 0) return in_equal_runs(w, depth);
  if (x.op == Op::Cast) {
    std::optional<Grouped> found = grouped(w.onto(0));
    if (found) found->table = cast(found->table, x.dtype());
    return found;
  }
  if (x.op == Op::Gather && x.inputs[1]->size() == depth && x.size() == depth * columns &&
      w.at == Index{0, {columns, 1}}) {
    Value indices = x.inputs[1];
    while (indices->op == Op::Reshape) indices = indices->inputs[0];
    return Grouped{reshape(x.inputs[0], {1, x.inputs[0]->shape()[0], columns}), indices};
  }
  if (x.op != Op::Broadcast) return std::nullopt;
  const int64_t run = x.size() / x.inputs[0]->size();
  return depth % run == 0 ? in_equal_runs(w, run) : std::nullopt;
}

struct Decoding {
  Value codes;
  Packing packing;
  std::optional<Grouped> zeros, scales;
};

// `w` is onto a Concat.
std::optional<Decoding> paired_codes(const Window& w) {
  const Node& x = *w.array;
  const std::size_t axis = x.as<Joining>().axis;
  if (x.inputs.size() != 2 || x.shape()[axis] != 2 || x.inputs[0]->size() == 0 ||
      x.inputs[1]->size() == 0 || w.at.offset != 0)
    return std::nullopt;
  const int64_t inner = element_count(x.shape(), axis + 1);
  const std::size_t paired = w.at.stride(0) == inner ? 0 : 1, other = 1 - paired;
  Window bytes{nullptr, {0, {w.at.stride(0), w.at.stride(1)}}, w.extents};
  bytes.extents[paired] = ceil_div(w.extents[paired], 2);
  // The other axis must never move from one piece to the other.
  if (int64_t& step = bytes.at.strides[other]; step % (2 * inner) == 0) {
    step /= 2;
  } else if (step * (w.extents[other] - 1) >= inner) {
    return std::nullopt;
  }
  for (const bool is_signed : {true, false}) {
    bytes.array = w.at.stride(paired) == inner ? halved_bytes(x, is_signed) : nullptr;
    if (const Value codes = bytes.array ? as_view(beneath_views(bytes)) : nullptr)
      return Decoding{codes, {paired == 0 ? Pairs::AlongDepth : Pairs::AlongColumns, is_signed}};
  }
  return std::nullopt;
}

// Whether every value of a byte survives the cast.
bool holds_bytes(DType to, DType from) {
  return is_floating(to) || (to == DType::Int32 && is_byte(from));
}

std::optional<Decoding> integer_codes(const Window& given, int steps = 0) {
  const Window w = beneath_views(given);
  const Node& x = *w.array;
  if (is_byte(x.dtype())) {
    if (std::optional<Decoding> found = x.op == Op::Concat ? paired_codes(w) : std::nullopt)
      return found;
    const Value codes = as_view(w);
    return codes ? std::optional(Decoding{codes, {Pairs::None, x.dtype() == DType::Int8}})
                 : std::nullopt;
  }
  if (steps > kMostDecodingSteps) return std::nullopt;
  if (x.op == Op::Cast && holds_bytes(x.dtype(), x.inputs[0]->dtype()))
    return integer_codes(w.onto(0), steps + 1);
  if (x.dtype() != DType::Float32 || (x.op != Op::Sub && x.op != Op::Mul && x.op != Op::Div))
    return std::nullopt;
  for (std::size_t side = 0; side < (x.op == Op::Mul ? 2 : 1); ++side) {
    std::optional<Grouped> other = grouped(w.onto(1 - side));
    std::optional<Decoding> found = other ? integer_codes(w.onto(side), steps + 1) : std::nullopt;
    if (!found || found->scales || (found->zeros && x.op == Op::Sub)) continue;
    if (x.op == Op::Div) other->table = binary(Op::Div, like(other->table, 1), other->table);
    (x.op == Op::Sub ? found->zeros : found->scales) = other;
    return found;
  }
  return std::nullopt;
}

std::optional<StoredMatrix> with_one_grouping(const Decoding& found, int64_t depth,
                                              int64_t columns) {
  if (!found.zeros && !found.scales) return {{{found.codes}, found.packing}};
  const auto or_else = [&](const std::optional<Grouped>& given, double number) {
    return given.value_or(Grouped{full({DType::Float32, {1, 1, columns}}, number), nullptr, depth});
  };
  const Grouped zeros = or_else(found.zeros, 0), scales = or_else(found.scales, 1);
  const Grouped& finer = zeros.run == depth ? scales : zeros;
  const Shape& shape = finer.table->shape();
  if (scales.run != depth && (scales.indices != finer.indices || scales.table->shape() != shape))
    return std::nullopt;
  const Value rows = iota(depth);
  const Value groups = finer.indices
                           ? clamp_indices(finer.indices, shape[1])
                           : binary(Op::Div, rows, like(rows, static_cast<double>(finer.run)));
  return {{{found.codes, broadcast(scales.table, shape), broadcast(zeros.table, shape),
            reshape(groups, {1, 1, depth})},
           found.packing}};
}

}  // namespace

std::optional<StoredMatrix> stored_matrix(const Value& x, int64_t depth, int64_t columns) {
  const Window whole{x, {0, {columns, 1}}, {depth, columns}};
  if (const std::optional<Decoding> found = integer_codes(whole))
    return with_one_grouping(*found, depth, columns);
  Window w = beneath_views(whole);
  if (w.array->op == Op::Cast && x->dtype() == DType::Float32) w = beneath_views(w.onto(0));
  const Value codes = is_half(w.array->dtype()) ? as_view(w) : nullptr;
  return codes ? std::optional(StoredMatrix{{codes}, {}}) : std::nullopt;
}

}  // namespace tindra::compiler
