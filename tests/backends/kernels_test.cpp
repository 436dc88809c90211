// Each kernel against plain loops, at sizes that cross its tiles, chunks and choices of method.
#include <algorithm>

#include "array/access.h"
#include "ir/builder.h"
#include "support/devices.h"

namespace tindra {
namespace {

using ir::Op;
using testing::is_close;
using testing::values_of;

class Kernels : public testing::OnEveryDevice {};
TINDRA_ON_EVERY_DEVICE(Kernels);

TEST_P(Kernels, MatmulInEveryLayout) {
  int layout = 0;
  for (const auto [m, k, n] : std::vector<std::array<int64_t, 3>>{{1, 1, 1},
                                                                  {5, 3, 7},
                                                                  {33, 130, 17},
                                                                  {3, 20'000, 2},
                                                                  {260, 9, 30},
                                                                  {30, 40, 250},
                                                                  {250, 33, 255},
                                                                  {1, 70, 9}}) {
    const bool flip_a = layout % 2, flip_b = layout++ / 2 % 2;
    const Array a = flip_a ? array_of(ir::matrix_transpose(node_of(noise({k, m})))) : noise({m, k});
    const Array b = flip_b ? array_of(ir::matrix_transpose(node_of(noise({n, k})))) : noise({k, n});
    const std::vector<double> got = values_of(matmul(a, b) + 1), left = values_of(a),
                              right = values_of(b);
    std::vector<double> expected(m * n, 1);
    for (int64_t i = 0; i < m * n; ++i) {
      for (int64_t p = 0; p < k; ++p) expected[i] += left[i / n * k + p] * right[p * n + i % n];
    }
    EXPECT_TRUE(is_close(got, expected)) << m << " by " << k << " by " << n;
  }
}

TEST_P(Kernels, LargeKAndTallSkinnyMatmuls) {
  const bool is_card = current_device().description().find("NVIDIA") != std::string::npos;
  const int64_t count = is_card ? 70'001 : 3'001;
  const auto check = [](const Arrays& operands, bool is_long) {
    const Function product = [&](const Arrays& x) {
      return Arrays{matmul(is_long ? array_of(ir::matrix_transpose(node_of(x[0]))) : x[0], x[1])};
    };
    const Arrays floats{astype(operands[0], DType::Float32), astype(operands[1], DType::Float32)};
    const std::vector<double> got = values_of(astype(jit(product)(floats)[0], DType::Float64));
    const DeviceScope reference(Device("cpu"));
    EXPECT_TRUE(is_close(got, values_of(product(operands)[0]), 1e-5));
  };
  for (const auto [m, n] : std::vector<std::array<int64_t, 2>>{{28, 396}, {100, 100}})
    check({noise({count, m}, 0.05), noise({count, n}, 0.05)}, true);
  for (const auto [k, n] : std::vector<std::array<int64_t, 2>>{{32, 400}, {12, 300}})
    check({noise({count, k}, 0.5), noise({k, n}, 0.5)}, false);
}

TEST_P(Kernels, SumsAndRunningSumsAlongTheMiddleAxis) {
  for (const Shape& shape : {Shape{1, 70'001, 1}, Shape{300, 7, 1}, Shape{3, 600, 1},
                             Shape{2, 9'000, 5}, Shape{2, 70, 1'030}}) {
    const Array x = noise(shape);
    std::vector<double> running = values_of(x);
    std::vector<double> totals(shape[0] * shape[2]);
    for (int64_t i = 0; i < x.size(); ++i)
      running[i] = totals[i / (shape[1] * shape[2]) * shape[2] + i % shape[2]] += running[i];
    EXPECT_TRUE(is_close(values_of(sum(x, 1)), totals));
    EXPECT_TRUE(is_close(values_of(array_of(ir::cumulative(Op::Add, node_of(x), 1))), running));
  }
}

// Checks `combiner` on whole numbers that every type holds, so that results are exact.
template <class T, class F>
void check_running(Op combiner, DType dtype, const Shape& shape, F combine) {
  std::vector<T> values(element_count(shape));
  for (std::size_t i = 0; i < values.size(); ++i) {
    const auto mixed = static_cast<int>(i * 2654435761U >> 9 & 0xffff);
    // The extremes drift, so that they keep changing along a line.
    const auto drift = static_cast<int>(i / shape[2] % shape[1] * 50 / shape[1]);
    values[i] = static_cast<T>(combiner == Op::Mul   ? mixed % 2 * 2 - 1
                               : combiner == Op::Add ? mixed % 3
                               : combiner == Op::Max ? mixed % 50 + drift
                                                     : mixed % 50 + 50 - drift);
  }
  const Array x(values.data(), shape, dtype);
  for (std::size_t i = 0; i < values.size(); ++i) {
    if (i / shape[2] % shape[1] > 0) values[i] = combine(values[i - shape[2]], values[i]);
  }
  EXPECT_TRUE(array_of(ir::cumulative(combiner, node_of(x), 1)).to_vector<T>() == values)
      << static_cast<int>(combiner) << " of " << ::testing::PrintToString(shape);
}

TEST_P(Kernels, RunningTotalsOfEachCombinerAcrossTilesAndChunks) {
  for (const Shape& shape :
       {Shape{700, 2, 1}, Shape{37, 9, 1}, Shape{5, 1'793, 1}, Shape{1, 9'001, 1},
        Shape{3, 8'000, 1}, Shape{2, 2'500, 3}, Shape{1, 5, 300}, Shape{2, 300, 33}}) {
    check_running<float>(Op::Add, DType::Float32, shape, std::plus());
    check_running<std::int8_t>(Op::Mul, DType::Int8, shape, std::multiplies());
    check_running<double>(Op::Max, DType::Float64, shape, std::ranges::max);
    check_running<std::int64_t>(Op::Min, DType::Int64, shape, std::ranges::min);
  }
}

TEST_P(Kernels, LongSumsKeepFloat32sAccuracy) {
  constexpr int64_t kCount = 3'000'000;
  const Array tenths(std::vector<float>(kCount, 0.1F), {kCount});
  const std::vector<float> running = cumulative_sum(tenths).to_vector<float>();
  double worst = 0;
  for (int64_t i = 0; i < kCount; ++i)
    worst = std::max(worst, std::abs(running[i] / (double{0.1F} * (i + 1)) - 1));
  EXPECT_LT(worst, 1e-7);
  EXPECT_TRUE(std::ranges::is_sorted(running));
  const auto error_of = [](const Array& total, double terms) {
    return std::abs(total.to_vector<float>()[0] / (0.1F * terms) - 1);
  };
  // Equal terms are the worst case, as their roundings do not cancel.
  EXPECT_LT(error_of(sum(tenths), kCount), 5e-6);
  EXPECT_LT(error_of(sum(reshape(tenths, {kCount / 100, 100}), 0), kCount / 100.0), 5e-6);
  const Array ids(std::vector<int64_t>(kCount / 10), {kCount / 10});
  const ir::Value rows = node_of(reshape(tenths, {kCount / 10, 10}));
  EXPECT_LT(error_of(array_of(ir::segment(Op::Add, rows, node_of(ids), 2)), kCount / 10.0), 5e-6);
}

TEST_P(Kernels, SegmentsWithAHotIndexAndDroppedOnes) {
  for (const auto [count, rows, width] : std::vector<std::array<int64_t, 3>>{
           {40, 6, 1}, {600, 5, 300}, {9'000, 700, 3}, {3'000, 70'000, 1}}) {
    std::vector<int64_t> ids(count);
    for (int64_t i = 0; i < count; ++i) ids[i] = i % 2 ? 3 : i * 7919 % (rows + 4) - 2;
    const Array x = noise({count, width});
    const std::vector<double> values = values_of(x);
    std::vector<double> expected(rows * width);
    for (int64_t i = 0; i < count * width; ++i) {
      if (ids[i / width] >= 0 && ids[i / width] < rows)
        expected[ids[i / width] * width + i % width] += values[i];
    }
    EXPECT_TRUE(is_close(
        values_of(array_of(ir::segment(Op::Add, node_of(x), node_of(Array(ids, {count})), rows))),
        expected));
  }
}

TEST_P(Kernels, VariablesThatReadEachOtherSeeOnlyOldValues) {
  const Array first = noise({40, 40}), second = noise({40, 40});
  const Variable a(first), b(second);
  const Compiled step = jit([&](const Arrays&) {
    const Array old = a.value();
    a.assign(b.value() + array_of(ir::matrix_transpose(node_of(old))));
    b.assign(old);
    return Arrays{};
  });
  static_cast<void>(step.repeat({}, 4));
  std::vector<double> now = values_of(first), before = values_of(second);
  for (int turn = 0; turn < 4; ++turn) {
    for (int i = 0; i < 1600; ++i) before[i] += now[i % 40 * 40 + i / 40];
    std::swap(now, before);
  }
  EXPECT_EQ(values_of(a.value()), now);
  EXPECT_EQ(values_of(b.value()), before);
}

TEST_P(Kernels, AFaultHoldsBackLaterUpdatesAndSpoilsItsResults) {
  const Variable total(zeros({}, DType::Float64));
  const Array table(std::vector<double>{1, 2, 3}, {3});
  const Compiled step = jit([&](const Arrays& id) {
    total.assign(total.value() + take(table, id[0], 0));
    return Arrays{total.value()};
  });
  step({asarray(2)});
  const Array spoilt = step({asarray(999)})[0];
  step({asarray(1)});
  EXPECT_THROW(current_device().synchronize(), IndexError);
  EXPECT_EQ(total.value().item<double>(), 3);
  EXPECT_THROW(static_cast<void>(spoilt.item<double>()), IndexError);
  EXPECT_EQ(step({asarray(0)})[0].item<double>(), 4);
}

}  // namespace
}  // namespace tindra
