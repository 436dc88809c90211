#include "backends/gpu/codegen/loop_code.h"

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

constexpr std::array<std::string_view, std::size_t(Op::Cast)> kExpressions{
#define TINDRA_ELEMENTWISE(op, name, arity, domain, result, cost, cpu, gpu, ...) gpu,
#include "ir/elementwise.def"
};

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
  if (!is_floating(from) || is_floating(to)) return x;
  // C leaves a float beyond the integer's range undefined.
  return fill_in(
      "${x} != ${x} ? 0 : ${x} <= (${F})${least} ? ${least} : ${x} >= (${F})${most} ? ${most} : "
      "(${T})${x}",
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
  LoopWriter(Spelling& kernel, const Loop& loop) : kernel_(kernel), loop_(loop) {}

  std::string write() {
    std::string body;
    for (std::size_t i = 0; i < loop_.instructions.size(); ++i)
      body += definition(loop_, i, expression(loop_.instructions[i]));
    bool guarded = false;
    for (const backend::Store& store : loop_.stores) {
      guarded |= store.guarded;
      const std::string buffer =
          kernel_.output(store.access.buffer, loop_.instructions[store.value].dtype);
      body += cat(store.guarded ? "  if (sound) " : "  ", buffer, "[", element(store.access),
                  "] = v", store.value, ";\n");
    }
    if (loop_.yield != kNone) body += cat("  value = v", loop_.yield, ";\n");
    if (guarded)
      body = cat("  const bool sound = ", kernel_.input(kFault, DType::Int32), "[0] == 0;\n", body);
    return cat("{\n", uses_coordinates_ ? coordinates() : "", body, "}\n");
  }

 private:
  std::string coordinates() {
    std::string text = "  idx c0 = at;\n";
    for (std::size_t axis = loop_.extents.size(); axis-- > 1;) {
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
    const std::vector<int64_t>& at = instruction.attributes;
    switch (instruction.kind) {
      case Kind::Accumulator: return "total";
      case Kind::Position: return cat("(idx)(", element(instruction.access), ")");
      case Kind::Constant:
        return from_bits(instruction.dtype, kernel_.word(at[0], itemsize(instruction.dtype) == 8));
      case Kind::Load: {
        const std::string buffer = kernel_.input(instruction.access.buffer, instruction.dtype);
        return cat(buffer, "[", element(instruction.access), "]");
      }
      case Kind::Compute: break;
    }
    if (instruction.op != Op::CheckIndex) return compute_code(loop_, instruction);
    return fill_in("check_index(${fault}, v${index}, (i64)${low}, (i64)${size}, (i32)${operation})",
                   {{"fault", kernel_.output(kFault, DType::Int32)},
                    {"index", instruction.operands[0]},
                    {"low", kernel_.word(at[0], true)},
                    {"size", kernel_.word(at[1], true)},
                    {"operation", kernel_.word(at[2])}});
  }

  Spelling& kernel_;
  const Loop& loop_;
  bool uses_coordinates_ = false;
};

}  // namespace

std::string loop_code(Spelling& kernel, const Loop& loop) {
  return LoopWriter(kernel, loop).write();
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
      text += definition(loop, i, literal(instruction.dtype, instruction.attributes[0]));
    } else {
      text += definition(loop, i, compute_code(loop, instruction));
    }
  }
  for (const backend::Store& store : loop.stores)
    text += cat("  ", results.at(store.access.buffer), " = v", store.value, ";\n");
  return text + "}\n";
}

std::string primitive_code(Op op, DType dtype, const std::vector<std::string>& operands) {
  const std::string_view pattern = kExpressions[std::size_t(op)];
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
  return literal(dtype, ir::identity_of(combiner, dtype)->attributes[0]);
}

Loop loading_loop(int buffer, DType dtype, int64_t size) {
  return {{size}, {{.kind = Kind::Load, .dtype = dtype, .access = {buffer, 0, {1}}}}, {}, 0, size};
}

Loop storing_loop(int buffer, DType dtype, int64_t size) {
  return {
      {size}, {{.kind = Kind::Accumulator, .dtype = dtype}}, {{{buffer, 0, {1}}, 0}}, kNone, size};
}

}  // namespace tindra::gpu
