#include "backends/gpu/codegen/loop_code.h"

#include <algorithm>
#include <array>
#include <cctype>

#include "compiler/lower.h"
#include "ir/builder.h"

namespace tindra::gpu {
namespace {

using backend::Access;
using backend::Instruction;
using backend::kNone;
using backend::Loop;
using ir::Op;
using Kind = Instruction::Kind;

std::string_view expression_of(Op wanted) {
#define TINDRA_ELEMENTWISE(op, name, arity, domain, traits, cost, cpu, gpu, ...) \
  if (wanted == Op::op) return gpu;
#include "ir/elementwise.def"
  fail<Error>(op_name(wanted), " has no expression");
}

// The 16-bit floats are kept as their bits.
bool is_native_float(DType dtype) { return is_floating(dtype) && !is_half(dtype); }

std::string from_bits(DType dtype, const std::string& bits) {
  return is_native_float(dtype) ? cat(type_name(dtype), "_from_bits(", bits, ")")
                                : cat("(", type_name(dtype), ")", bits);
}

std::string literal(DType dtype, int64_t bits) {
  return from_bits(
      dtype, itemsize(dtype) == 8 ? cat(std::uint64_t(bits), "ul") : cat(std::uint32_t(bits), "u"));
}

std::string cast_code(DType from, DType to, const std::string& x) {
  if (is_half(from)) return cat("widen_", from, "(", x, ")");
  if (is_half(to)) return cat("narrow_", to, "(", x, ")");
  if (to == DType::Bool) return cat(x, " != 0");
  if (from == DType::Int32 && to == DType::Int64) return cat("widen_int32(", x, ")");
  if (!is_floating(from) || is_floating(to)) return x;
  // C leaves a float beyond the integer's range undefined.
  return fill_in(
      "$x != $x ? 0 : $x <= ($F)$least ? $least : $x >= ($F)$most ? $most : "
      "($T)$x",
      {{"x", x},
       {"F", type_name(from)},
       {"T", type_name(to)},
       {"least", identity_code(Op::Max, to)},
       {"most", identity_code(Op::Min, to)}});
}

std::string compute_code(const Loop& loop, const Instruction& instruction) {
  std::vector<std::string> operands;
  operands.reserve(instruction.operands.size());
  for (const int operand : instruction.operands) operands.push_back(cat("v", operand));
  const DType from = loop.instructions[instruction.operands.back()].dtype;
  if (instruction.op == Op::Cast) return cast_code(from, instruction.dtype, operands[0]);
  if (instruction.op != Op::Bitcast) return primitive_code(instruction.op, from, operands);
  return from_bits(instruction.dtype, is_native_float(from)
                                          ? cat(type_name(from), "_bits(", operands[0], ")")
                                          : operands[0]);
}

std::string definition(const Loop& loop, std::size_t number, const std::string& expression) {
  const std::string type = type_name(loop.instructions[number].dtype);
  return cat("  const ", type, " v", number, " = (", type, ")(", expression, ");\n");
}

class LoopWriter {
 public:
  LoopWriter(Spelling& kernel, const Loop& loop, bool in_fours, RowView rows = {})
      : kernel_(kernel), loop_(loop), in_fours_(in_fours), rows_(std::move(rows)) {}

  std::string write() {
    std::string body, after;
    for (std::size_t i = 0; i < loop_.instructions.size(); ++i)
      body += definition(loop_, i, expression(loop_.instructions[i]));
    bool guarded = false;
    for (const backend::Store& store : loop_.stores) {
      guarded |= store.guarded;
      const DType dtype = loop_.instructions[store.value].dtype;
      const std::string buffer = kernel_.output(store.access.buffer, dtype);
      const std::string start =
          cat("  ", store.guarded ? "if (sound) " : "",
              rows_.stores_if.empty() ? "" : cat("if (", rows_.stores_if, ") "),
              store.condition == kNone ? "" : cat("if (v", store.condition, ") "));
      if (const std::string held = variable(store.access); !held.empty())
        body += cat("  ", held, " = v", store.value, ";\n");
      if (store.condition != kNone || !is_one_access(store.access)) {
        body += cat(start, buffer, "[", element(store.access), "] = v", store.value, ";\n");
        continue;
      }
      const std::string four = declare_four(dtype);
      body += cat("  ", four, "[quarter] = v", store.value, ";\n");
      after += cat(start, "WRITE4(", type_name(dtype), ", ", buffer, " + (", element(store.access),
                   "), ", four, ")\n");
    }
    if (loop_.yield != kNone)
      body += cat(in_fours_ ? "  values[quarter]" : "  value", " = v", loop_.yield, ";\n");
    if (guarded)
      before_ += cat("  const bool sound = ", kernel_.input(kFault, DType::Int32), "[0] == 0;\n");
    if (in_fours_) {
      const std::string last = cat("c", loop_.extents.size() - 1);
      body = cat("  const idx first_at = at", uses_coordinates_ ? ", first_c = " + last : "",
                 ";\n  #pragma unroll\n  for (int quarter = 0; quarter < 4; ++quarter) {\n",
                 "  const idx at = first_at + quarter",
                 uses_coordinates_ ? cat(", ", last, " = first_c + quarter") : "", ";\n", body,
                 "  }\n");
    }
    return cat("{\n", uses_coordinates_ ? coordinates() : "", before_, body, after, "}\n");
  }

 private:
  // Whether the four positions' elements lie side by side, and aligned.
  [[nodiscard]] bool is_one_access(const Access& access) const {
    return in_fours_ && access.dynamic == kNone && access.strides.back() == 1 &&
           access.offset % 4 == 0 &&
           std::all_of(access.strides.begin(), access.strides.end() - 1,
                       [](int64_t s) { return s % 4 == 0; });
  }

  std::string declare_four(DType dtype) {
    const std::string name = cat("four", fours_++);
    before_ += cat("  ", type_name(dtype), " ", name, "[4];\n");
    return name;
  }

  [[nodiscard]] std::string variable(const Access& access) const {
    return rows_.variable ? rows_.variable(access) : "";
  }

  std::string load(const Instruction& instruction) {
    if (std::string held = variable(instruction.access); !held.empty()) return held;
    const std::string buffer = kernel_.input(instruction.access.buffer, instruction.dtype);
    if (!is_one_access(instruction.access))
      return cat(buffer, "[", element(instruction.access), "]");
    const std::string four = declare_four(instruction.dtype);
    before_ += cat("  READ4(", type_name(instruction.dtype), ", ", four, ", ", buffer, " + (",
                   element(instruction.access), "))\n");
    return four + "[quarter]";
  }

  std::string coordinates() {
    std::size_t axis = loop_.extents.size();
    const bool has_columns = axis > 1 && loop_.extents.back() == rows_.width;
    std::string text =
        has_columns ? cat("  idx c0 = row, c", --axis, " = column;\n") : "  idx c0 = at;\n";
    while (axis-- > 1) {
      const int64_t extent = loop_.extents[axis];
      text += cat("  idx c", axis, " = c0; c0 = ", kernel_.quotient("c0", extent), "; ");
      text += cat("c", axis, " -= c0 * ", kernel_.index(extent), ";\n");
    }
    return text;
  }

  // Negative strides wrap, and the sum is right all the same.
  std::string element(const Access& access) {
    std::string sum = access.offset != 0 ? kernel_.index(access.offset) : "0";
    if (access.dynamic != kNone) sum += cat(" + (idx)v", access.dynamic);
    if (access.strides == row_major_strides(loop_.extents)) return sum + " + at";
    for (std::size_t axis = 0; axis < access.strides.size(); ++axis) {
      const int64_t stride = access.strides[axis];
      if (stride == 0) continue;
      uses_coordinates_ = true;
      sum += cat(" + c", axis, stride == 1 ? "" : " * " + kernel_.index(stride));
    }
    return sum;
  }

  std::string expression(const Instruction& instruction) {
    switch (instruction.kind) {
      case Kind::Accumulator: {
        const std::string total = in_fours_ ? "four_totals[quarter]" : "total";
        return is_half(instruction.dtype) ? cast_code(DType::Float32, instruction.dtype, total)
                                          : total;
      }
      case Kind::Position: return cat("(idx)(", element(instruction.access), ")");
      case Kind::Constant:
        return from_bits(instruction.dtype,
                         kernel_.word(instruction.attributes.as<ir::ConstantBits>().bits,
                                      itemsize(instruction.dtype) == 8));
      case Kind::Load: return load(instruction);
      case Kind::Compute: break;
    }
    if (instruction.op != Op::CheckIndex) return compute_code(loop_, instruction);
    const auto& check = instruction.attributes.as<ir::IndexCheck>();
    return fill_in("check_index($fault, v$index, (i64)$low, (i64)$size, (i32)$operation)",
                   {{"fault", kernel_.output(kFault, DType::Int32)},
                    {"index", instruction.operands[0]},
                    {"low", kernel_.word(check.low, true)},
                    {"size", kernel_.word(check.size, true)},
                    {"operation", kernel_.word(check.operation)}});
  }

  Spelling& kernel_;
  const Loop& loop_;
  bool in_fours_;
  RowView rows_;
  bool uses_coordinates_ = false;
  std::string before_;  // What comes before the positions.
  int fours_ = 0;
};

}  // namespace

std::string widening_code(DType dtype) { return is_half(dtype) ? cat("widen_", dtype) : ""; }

std::string loop_code(Spelling& kernel, const Loop& loop) {
  return LoopWriter(kernel, loop, false).write();
}

std::string four_loop_code(Spelling& kernel, const Loop& loop) {
  return LoopWriter(kernel, loop, true).write();
}

std::string row_loop_code(Spelling& kernel, const Loop& loop, bool in_fours, const RowView& rows) {
  return LoopWriter(kernel, loop, in_fours, rows).write();
}

std::string prefetch_code(Spelling& kernel, const Loop& loop) {
  std::string text;
  for (const Instruction& x : loop.instructions) {
    if (x.kind == Kind::Load && x.access.offset == 0 && loop.is_contiguous(x.access))
      text += cat("PREFETCH(", kernel.input(x.access.buffer, x.dtype), " + at);\n");
  }
  return text;
}

bool goes_in_fours(const StageSource& stage, const Loop& loop, bool is_possible) {
  const int64_t enough = std::max<int64_t>(
      int64_t{16} * stage.threads() * stage.properties().multiprocessors, 1 << 17);
  return is_possible && loop.extents.back() % 4 == 0 && loop.size() >= enough;
}

std::string scalar_code(const ir::Graph& graph, const std::vector<std::string>& arguments,
                        const std::vector<std::string>& results) {
  std::vector<compiler::Root> roots;
  for (const ir::Value& result : graph.results)
    roots.push_back({result, static_cast<int>(roots.size())});
  const Loop loop = compiler::lower(roots, graph.parameters);
  std::string text = "{\n";
  for (std::size_t i = 0; i < loop.instructions.size(); ++i) {
    const Instruction& instruction = loop.instructions[i];
    if (instruction.kind == Kind::Load) {
      text += definition(loop, i, arguments.at(instruction.access.buffer));
    } else if (instruction.kind == Kind::Constant) {
      text += definition(
          loop, i, literal(instruction.dtype, instruction.attributes.as<ir::ConstantBits>().bits));
    } else {
      text += definition(loop, i, compute_code(loop, instruction));
    }
  }
  for (const backend::Store& store : loop.stores)
    text += cat("  ", results.at(store.access.buffer), " = v", store.value, ";\n");
  return text + "}\n";
}

std::string primitive_code(Op op, DType dtype, const std::vector<std::string>& operands) {
  const std::string_view pattern = expression_of(op);
  const auto is_letter = [&](std::size_t i) {
    return i < pattern.size() && (std::isalnum(pattern[i]) || pattern[i] == '_');
  };
  std::string text;
  for (std::size_t i = 0; i < pattern.size(); ++i) {
    if (pattern[i] == '$') {
      text += type_name(dtype);
    } else if (is_letter(i) && !is_letter(i - 1) && !is_letter(i + 1)) {
      text += operands.at(pattern[i] - 'a');
    } else {
      text += pattern[i];
    }
  }
  return text;
}

std::string identity_code(Op combiner, DType dtype) {
  return literal(dtype, ir::identity_of(combiner, dtype)->as<ir::ConstantBits>().bits);
}

Loop loading_loop(int buffer, DType dtype, int64_t size) {
  return {{size}, {{.kind = Kind::Load, .dtype = dtype, .access = {buffer, 0, {1}}}}, {}, 0, size};
}

Loop storing_loop(int buffer, DType dtype, int64_t size) {
  return {
      {size}, {{.kind = Kind::Accumulator, .dtype = dtype}}, {{{buffer, 0, {1}}, 0}}, kNone, size};
}

}  // namespace tindra::gpu
