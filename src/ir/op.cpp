#include "ir/op.h"

#include <array>

namespace tindra::ir {
namespace {

constexpr std::array kElementwise{
#define TINDRA_ELEMENTWISE(op, name, arity, domain, result, cost, ...) \
  ElementwiseInfo{name, arity, Domain::domain, Result::result, cost},
#include "ir/elementwise.def"
};

constexpr std::array kOtherNames{"cast",
                                 "bitcast",
                                 "check_index",
                                 "parameter",
                                 "data",
                                 "constant",
                                 "iota",
                                 "reshape",
                                 "transpose",
                                 "broadcast",
                                 "slice",
                                 "gather",
                                 "concat",
                                 "split",
                                 "reduce",
                                 "cumulative",
                                 "segment",
                                 "argsort",
                                 "matmul",
                                 "convolution",
                                 "exchange",
                                 "cholesky",
                                 "triangular_solve",
                                 "lu",
                                 "qr",
                                 "eigh",
                                 "svd",
                                 "scan",
                                 "recurrence",
                                 "recurrence_grad",
                                 "attention",
                                 "attention_grad",
                                 "callback",
                                 "while",
                                 "custom",
                                 "get",
                                 "repeat",
                                 "write_row",
                                 "sweep",
                                 "forward_sweep",
                                 "backward_sweep",
                                 "start_sum",
                                 "await_sum"};
static_assert(kElementwise.size() + kOtherNames.size() == std::size_t(Op::AwaitSum) + 1);

}  // namespace

const ElementwiseInfo& elementwise_info(Op op) { return kElementwise[std::size_t(op)]; }

std::string_view op_name(Op op) {
  return in_table(op) ? elementwise_info(op).name
                      : kOtherNames[std::size_t(op) - kElementwise.size()];
}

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

int element_cost(Op op) { return in_table(op) ? elementwise_info(op).cost : 2; }

}  // namespace tindra::ir
