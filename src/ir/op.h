// The primitives, and their traits. Every other operation is composed from them.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>

#include "tindra/dtype.h"

namespace tindra::ir {

enum class Op : std::uint8_t {
#define TINDRA_ELEMENTWISE(op, ...) op,
#include "ir/elementwise.def"
#define TINDRA_PRIMITIVE(op, ...) op,
#include "ir/primitives.def"
};

using Traits = std::uint32_t;
enum Trait : Traits {
  kElementwise = 1 << 0,
  kTabled = 1 << 1,  // It is an entry of elementwise.def.
  kLeaf = 1 << 2,
  kView = 1 << 3,  // It only moves the elements of one operand, by strides.
  kLoop = 1 << 4,
  kBig = 1 << 5,             // It is a task of its own, for which a device has implementations.
  kDecomposes = 1 << 6,      // Into smaller primitives, where no implementation takes it.
  kCombines = 1 << 7,        // It adds or multiplies elements, or finds their extreme.
  kLinalg = 1 << 8,          // Each operand and result has a first axis of independent problems.
  kSeveralResults = 1 << 9,  // Get picks from them.
  kTakes16Bits = 1 << 10,    // As they are. For the others, `legalise` widens them.
  kHasEffects = 1 << 11,     // It meets the host or the other ranks, and so runs at every call.
  kTakesComplex = 1 << 16,   // It treats both parts alike, or passes them to a body or the host.

  // Of element-wise primitives.
  kExact = 0,
  kRounds = 1 << 12,
  kCompares = 1 << 13,  // Its result is a bool. That of the others is of their last operand's type.
  kKeepsMagnitude = 1 << 14,  // That of its first operand.
  kHasPoles = 1 << 15,
};

// The types that an element-wise primitive takes.
enum class Domain : std::uint8_t { Any, Number, Float, Integer, Bits, Word };

struct OpInfo {
  Op op;
  std::string_view name;
  Traits traits;
  // These describe an entry of elementwise.def.
  int arity = 1;
  Domain domain = Domain::Any;
  int cost = 2;  // Roughly the additions that one element costs.
};

// Each is at the position of its Op.
extern const std::span<const OpInfo> kOps;

inline const OpInfo& info_of(Op op) { return kOps[static_cast<std::size_t>(op)]; }
inline std::string_view op_name(Op op) { return info_of(op).name; }
inline int element_cost(Op op) { return info_of(op).cost; }
// Whether it has any of them.
inline bool has(Op op, Traits traits) { return (info_of(op).traits & traits) != 0; }
inline bool is_elementwise(Op op) { return has(op, kElementwise); }
inline bool is_view(Op op) { return has(op, kView); }
inline bool is_linalg(Op op) { return has(op, kLinalg); }
inline bool has_several_results(Op op) { return has(op, kSeveralResults); }

bool in_domain(Domain domain, DType dtype);

}  // namespace tindra::ir
