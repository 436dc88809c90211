#include "ir/op.h"

#include <array>

namespace tindra::ir {
namespace {

constexpr std::array kTable{
#define TINDRA_ELEMENTWISE(op, name, arity, domain, traits, cost, ...) \
  OpInfo{Op::op, name, kElementwise | kTabled | (traits), arity, Domain::domain, cost},
#include "ir/elementwise.def"
#define TINDRA_PRIMITIVE(op, name, traits, attributes) OpInfo{Op::op, name, (traits)},
#include "ir/primitives.def"
};

}  // namespace

constinit const std::span<const OpInfo> kOps = kTable;

bool in_domain(Domain domain, DType dtype) {
  switch (domain) {
    case Domain::Any: return true;
    case Domain::Number: return dtype != DType::Bool;
    case Domain::Float: return is_floating(dtype);
    case Domain::Integer: return is_integer(dtype);
    case Domain::Bits: return !is_floating(dtype);
    case Domain::Word: return dtype == DType::UInt64;
  }
  return false;
}

}  // namespace tindra::ir
