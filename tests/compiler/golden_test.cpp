// The printed graph and plan of small functions, so that a change to a pass shows all that it does.
#include <gtest/gtest.h>

#include "array/access.h"
#include "compiler/simplify.h"
#include "ir/graph.h"
#include "ir/print.h"
#include "tindra/tindra.h"

namespace tindra {
namespace {

// The simplified graph, and then the CPU's kernels.
std::string printed(const Function& f, const Arrays& arguments) {
  const DeviceScope scope(Device("cpu"));
  const ir::Values parameters = ir::parameters_like(nodes_of(arguments));
  const ir::Values results = compiler::simplify(nodes_of(f(arrays_of(parameters))));
  const std::string plan = jit(f).explain(arguments);
  const std::size_t kernels = plan.find("Kernels");
  return "\n" + ir::to_text({parameters, results}) +
         plan.substr(kernels, plan.find("\nMemory") - kernels);
}

TEST(Golden, TheGradientOfALayer) {
  const Function slope = [](const Arrays& x) {
    return grad([&](const Arrays& w) { return Arrays{sum(tanh(matmul(x[0], w[0])))}; })({x[1]});
  };
  EXPECT_EQ(printed(slope, {zeros({8, 16}), zeros({16, 32})}), R"(
%0 = parameter : float32(8, 16)
%1 = parameter : float32(16, 32)
%2 = reshape %0 : float32(1, 8, 16)
%3 = transpose %2 order=(0, 2, 1) : float32(1, 16, 8)
%4 = reshape %1 : float32(1, 16, 32)
%5 = matmul %2 %4 allows_tf32=0 : float32(1, 8, 32)
%6 = reshape %5 : float32(8, 32)
%7 = tanh_slope %6 : float32(8, 32)
%8 = reshape %7 : float32(1, 8, 32)
%9 = matmul %3 %8 allows_tf32=0 : float32(1, 16, 32)
%10 = reshape %9 : float32(16, 32)
return %10
Kernels
    1  matmul float32(8, 16) @ (16, 32): panel matmul, then [tanh_slope]
    2  matmul float32(8, 16).T @ (8, 32): panel matmul
)");
}

TEST(Golden, ASoftmaxOf16BitFloats) {
  const Function f = [](const Arrays& x) { return Arrays{nn::softmax(x[0])}; };
  EXPECT_EQ(printed(f, {zeros({4, 8}, DType::BFloat16)}), R"(
%0 = parameter : bfloat16(4, 8)
%1 = cast %0 : float32(4, 8)
%2 = reshape %1 : float32(4, 8, 1)
%3 = reduce %2 by=maximum : float32(4, 1)
%4 = broadcast %3 : float32(4, 8)
%5 = subtract %1 %4 : float32(4, 8)
%6 = exp %5 : float32(4, 8)
%7 = reshape %6 : float32(4, 8, 1)
%8 = reduce %7 by=add : float32(4, 1)
%9 = broadcast %8 : float32(4, 8)
%10 = divide %6 %9 : float32(4, 8)
%11 = cast %10 : bfloat16(4, 8)
return %11
Kernels
    1  maximum along axis 1 of float32(4, 8, 1) [cast]
    2  [cast subtract exp] to float32(4, 8)
    3  sum along axis 1 of float32(4, 8, 1)
    4  [divide cast] to bfloat16(4, 8)
)");
}

TEST(Golden, ARecurrenceAndAPlainLoop) {
  const auto loop = [](bool fuse) -> Function {
    return [fuse](const Arrays& x) {
      const auto step = [&](const Arrays& h, const Arrays& row) {
        return Scanned{{tanh(matmul(h[0], x[1]) + row[0])}};
      };
      return scan(step, {zeros({2, 8})}, {x[0]}, {.fuse = fuse}).carry;
    };
  };
  const Arrays arguments{zeros({5, 2, 8}), zeros({8, 8})};
  EXPECT_EQ(printed(loop(true), arguments), R"(
%0 = parameter : float32(5, 2, 8)
%1 = parameter : float32(8, 8)
%2 = constant 1 : bool()
%3 = reshape %2 : bool(1, 1)
%4 = broadcast %3 : bool(2, 5)
%5 = constant 0 : float32()
%6 = reshape %5 : float32(1, 1)
%7 = broadcast %6 : float32(2, 0)
%8 = broadcast %6 : float32(2, 8)
%9 = transpose %0 order=(1, 0, 2) : float32(2, 5, 8)
%10 = recurrence %4 %1 %7 %8 %9 reverse=0 states=1 outputs=1 projected=(0,) {
%0 = parameter : float32()
%1 = parameter : float32()
%2 = parameter : float32()
%3 = add %1 %0 : float32()
%4 = tanh %3 : float32()
return %4 %4 %2
}
%11 = get %10 result=1 : float32(2, 8)
return %11
Kernels
    1  copy to bool(10,)
    2  copy to float32(16,)
    3  copy to float32(2, 5, 8)
    4  forward sweep of 8 units over 2 rows of 5 steps
)");
  EXPECT_EQ(printed(loop(false), arguments), R"(
%0 = parameter : float32(5, 2, 8)
%1 = parameter : float32(8, 8)
%2 = constant 0 : float32()
%3 = reshape %2 : float32(1, 1)
%4 = broadcast %3 : float32(2, 8)
%5 = scan %4 %0 %1 length=5 reverse=0 carries=1 inputs=1 stops=0 {
%0 = parameter : float32(2, 8)
%1 = parameter : float32(2, 8)
%2 = parameter : float32(8, 8)
%3 = reshape %0 : float32(1, 2, 8)
%4 = reshape %2 : float32(1, 8, 8)
%5 = matmul %3 %4 allows_tf32=0 : float32(1, 2, 8)
%6 = reshape %5 : float32(2, 8)
%7 = add %6 %1 : float32(2, 8)
%8 = tanh %7 : float32(2, 8)
return %8
}
%6 = get %5 result=0 : float32(2, 8)
return %6
Kernels
    1  copy to float32(16,)
    2  copy to int64(1,)
    3  loop of 5 iterations: copies of the carries
       loop of 5 iterations
    4    | matmul float32(2, 8) @ (8, 8): thin matmul
    5    | [maximum minimum multiply gather add tanh] to float32(16,)
    6    | [add] to int64(1,)
)");
}

}  // namespace
}  // namespace tindra
