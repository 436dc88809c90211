#include "tindra/dtype.h"

#include <array>

#include "core/dispatch.h"
#include "core/halves.h"
#include "core/text.h"

namespace tindra {
namespace {

enum class Kind { Bool, Signed, Unsigned, Float };

struct Info {
  std::string_view name;
  Kind kind;
  std::size_t bytes;
};

constexpr std::array<Info, 13> kTypes{{
    {"bool", Kind::Bool, 1},
    {"int8", Kind::Signed, 1},
    {"int16", Kind::Signed, 2},
    {"int32", Kind::Signed, 4},
    {"int64", Kind::Signed, 8},
    {"uint8", Kind::Unsigned, 1},
    {"uint16", Kind::Unsigned, 2},
    {"uint32", Kind::Unsigned, 4},
    {"uint64", Kind::Unsigned, 8},
    {"float32", Kind::Float, 4},
    {"float64", Kind::Float, 8},
    {"float16", Kind::Float, 2},
    {"bfloat16", Kind::Float, 2},
}};

const Info& info(DType dtype) { return kTypes[static_cast<std::size_t>(dtype)]; }

}  // namespace

std::string_view dtype_name(DType dtype) { return info(dtype).name; }
std::size_t itemsize(DType dtype) { return info(dtype).bytes; }
bool is_floating(DType dtype) { return info(dtype).kind == Kind::Float; }
bool is_unsigned(DType dtype) { return info(dtype).kind == Kind::Unsigned; }
bool is_integer(DType dtype) { return info(dtype).kind == Kind::Signed || is_unsigned(dtype); }

DType parse_dtype(std::string_view name) {
  std::string known;
  for (std::size_t i = 0; i < kTypes.size(); ++i) {
    if (kTypes[i].name == name) return static_cast<DType>(i);
    known += cat(i ? ", " : "", kTypes[i].name);
  }
  fail<TypeError>("Tindra has no dtype '", name, "'; expected one of ", known);
}

void refuse_half(DType dtype) {
  fail<TypeError>("received ", dtype, ", expected a wider type; convert it with astype");
}

DType promote_types(DType a, DType b) {
  if (is_half(a) && is_half(b) && a != b) return DType::Float32;
  if (info(a).kind == info(b).kind) return itemsize(a) >= itemsize(b) ? a : b;
  if (info(a).kind > info(b).kind) std::swap(a, b);
  if (a == DType::Bool || is_floating(b)) return b;
  // A signed and an unsigned integer: the narrowest type that holds both.
  if (itemsize(a) > itemsize(b)) return a;
  switch (b) {
    case DType::UInt8: return DType::Int16;
    case DType::UInt16: return DType::Int32;
    case DType::UInt32: return DType::Int64;
    default: return DType::Float64;
  }
}

}  // namespace tindra
