// The packing, the edges and the threads of bfloat16 products, on models of the instructions.
#include "backends/cpu/bfloat16_product.h"

#include <random>

#include "backends/cpu/pair_models.h"

namespace tindra::cpu {
namespace {

constexpr PairKernels kModelTiles = pairs::kernels_around(pairs::multiply_tiles<ModelTiles>);
constexpr PairKernels kModelVectors = pairs::kernels_around(pairs::multiply_vectors<ModelVectors>);

// Matrices with NaN in every gap between their elements.
struct StridedMatrices {
  StridedMatrices(const Shape& shape, Shape steps) : strides(std::move(steps)) {
    std::mt19937 random(shape[1]);
    elements.assign(index(shape[0] - 1, shape[1] - 1, shape[2] - 1) + 1, 0x7FC0);
    for (int64_t i = 0; i < shape[0] * shape[1] * shape[2]; ++i) {
      elements[index(i / shape[2] / shape[1], i / shape[2] % shape[1], i % shape[2])] =
          narrow_bfloat16(std::normal_distribution<float>()(random));
    }
  }
  [[nodiscard]] int64_t index(int64_t matrix, int64_t i, int64_t j) const {
    return matrix * strides[0] + i * strides[1] + j * strides[2];
  }
  [[nodiscard]] double at(int64_t matrix, int64_t i, int64_t j) const {
    return widen_bfloat16(elements[index(matrix, i, j)]);
  }

  Shape strides;
  std::vector<std::uint16_t> elements;
};

void check_against_float64(Bfloat16Product::Sizes s, const Shape& left, const Shape& right) {
  const StridedMatrices a({s.batch, s.rows, s.depth}, left),
      b({s.batch, s.depth, s.columns}, right);
  std::vector<std::vector<std::uint16_t>> results;
  for (const PairKernels* kernels : {&kModelTiles, &kModelVectors}) {
    const Bfloat16Product product(*kernels, s, left, right);
    std::vector<Pair> scratch(product.scratch_bytes() / sizeof(Pair), ~0U);
    results.emplace_back(s.batch * s.rows * s.columns, 0x7FC0);
    product.run(a.elements.data(), b.elements.data(), results.back().data(), scratch.data());
  }
  for (int64_t i = 0; i < std::ssize(results[0]); ++i) {
    const int64_t matrix = i / s.columns / s.rows, row = i / s.columns % s.rows;
    double sum = 0;
    for (int64_t k = 0; k < s.depth; ++k)
      sum += a.at(matrix, row, k) * b.at(matrix, k, i % s.columns);
    for (const auto& result : results)  // One rounding to bfloat16, and float32's errors.
      ASSERT_NEAR(widen_bfloat16(result[i]), sum, std::abs(sum) * 0x1p-8 + 1e-4) << "at " << i;
  }
}

TEST(Bfloat16Product, TakesEveryLayoutWithOddEdges) {
  for (const Shape& left : {Shape{0, 38, 1}, Shape{0, 1, 33}, Shape{0, 2, 70}}) {
    for (const Shape& right : {Shape{0, 37, 1}, Shape{0, 1, 35}})
      check_against_float64({1, 33, 35, 37}, left, right);
  }
}

TEST(Bfloat16Product, CarriesSumsAlongALongDepth) {
  check_against_float64({1, 40, 545, 17}, {0, 545, 1}, {0, 17, 1});
}

TEST(Bfloat16Product, SharesBatchesAndPartsAmongThreads) {
  check_against_float64({3, 70, 17, 33}, {1200, 17, 1}, {0, 33, 1});
  check_against_float64({2, 33, 16, 300}, {0, 1, 33}, {4800, 1, 16});
  check_against_float64({2, 1100, 34, 16}, {37400, 1, 1100}, {544, 16, 1});
}

struct MisreadTiles : ModelTiles {
  template <int kSums, int kLeft, int kRight>
  static void multiply() {
    ModelTiles::multiply<kSums, kRight, kLeft>();
  }
};

TEST(Bfloat16Product, TheSelfCheckCatchesAMisreadInstruction) {
  EXPECT_TRUE(passes_self_check(kModelTiles));
  EXPECT_TRUE(passes_self_check(kModelVectors));
  EXPECT_FALSE(passes_self_check(pairs::kernels_around(pairs::multiply_tiles<MisreadTiles>)));
}

}  // namespace
}  // namespace tindra::cpu
