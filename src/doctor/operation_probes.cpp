// The probes of the big operations.
#include <cmath>

#include "core/text.h"
#include "core/vectors.h"
#include "doctor/probes.h"
#include "ir/argsort.h"
#include "ir/attention.h"
#include "ir/builder.h"
#include "ir/convolution.h"
#include "ir/fourier.h"
#include "ir/linalg.h"

namespace tindra::health {
namespace {

using namespace ir;

// A sum of random terms is off by about the root of their number, in units of a typical sum.
double units_for_sum(int64_t terms) { return 32 + 8 * std::sqrt(static_cast<double>(terms)); }

// Well conditioned, with a heavy diagonal that grows, so that no pivots or eigenvalues tie.
runtime::HostValue dominant(DType dtype, int64_t size, int64_t count = 3) {
  const runtime::HostValue random =
      noise(DType::Float64, {count, size, size}, 0, 1 / std::sqrt(size));
  std::vector<double> values;
  for (int64_t i = 0; i < random.type.size(); ++i) {
    const int64_t row = i / size % size;
    values.push_back(random.at(i) + (row == i % size ? 3 + 2 * static_cast<double>(row) : 0));
  }
  return runtime::HostValue::from({dtype, random.type.shape}, values);
}

}  // namespace

Probe combining_probe(Op op, Op combiner, DType dtype, const Shape& shape) {
  const int64_t terms = shape[op == Op::Segment ? 0 : 1], rows = terms / 5 + 2;
  const bool multiplies_floats = combiner == Op::Mul && is_floating(dtype);
  const auto function = [=](const Values& in) {
    const Value x = multiplies_floats ? binary(Op::Add, in[0], like(in[0], 1)) : in[0];
    return Values{op == Op::Reduce       ? reduce(combiner, x, {1})
                  : op == Op::Cumulative ? cumulative(combiner, x, 1)
                                         : segment(combiner, x, in[1], rows)};
  };
  const bool is_exact = combiner == Op::Max || combiner == Op::Min;
  Probe probe{.operation = cat(op_name(op), " by ", op_name(combiner)),
              .inputs = {noise(dtype, shape, 0,
                               multiplies_floats    ? 0.01
                               : is_floating(dtype) ? 1
                                                    : 100)},
              .function = function,
              .units = is_exact ? 0 : units_for_sum(terms),
              // A lone sum may happen to be near zero.
              .floor = combiner == Op::Add ? std::sqrt(static_cast<double>(terms)) : 0};
  // Some indices are out of range, and some rows get none.
  if (op == Op::Segment)
    probe.inputs.push_back(noise(DType::Int64, {terms}, 1, static_cast<double>(rows + 1)));
  return probe;
}

Probes combining_probes(DType dtype) {
  Probes probes;
  for (const Op combiner : {Op::Add, Op::Max, Op::Min, Op::Mul}) {
    probes.push_back(combining_probe(Op::Reduce, combiner, dtype, {37, 301, 1}));
    probes.push_back(combining_probe(Op::Cumulative, combiner, dtype, {3, 259, 5}));
    probes.push_back(combining_probe(Op::Segment, combiner, dtype, {67, 9}));
  }
  for (const Shape& shape :
       {Shape{1, 100003, 1}, Shape{1031, 3, 1}, Shape{2, 2053, 35}, Shape{1, 17, 1031}})
    probes.push_back(combining_probe(Op::Reduce, Op::Add, dtype, shape));
  probes.push_back(combining_probe(Op::Cumulative, Op::Add, dtype, {1, 20011, 1}));
  probes.push_back(combining_probe(Op::Segment, Op::Add, dtype, {5003, 7}));
  return probes;
}

Probes sorting_probes() {
  const auto function = [](const Values& in) { return Values{argsort(in[0], 1)}; };
  return {{"argsort", {noise(DType::Float32, {3, 131, 2}, 0)}, function},
          {"argsort", {noise(DType::Int32, {2, 1027, 1}, 0, 50)}, function},
          {"argsort", {noise(DType::Float32, {5, 19, 1}, 0)}, function},
          {"argsort", {noise(DType::Float32, {1, 140'001, 1}, 0)}, [](const Values& in) {
             return Values{argsort(in[0], 1, 70)};
           }}};
}

Probe matmul_probe(DType dtype, const Product& p) {
  const auto stored = [&](int64_t rows, int64_t columns, bool is_turned, int seed) {
    return noise(dtype, is_turned ? Shape{p.batch, columns, rows} : Shape{p.batch, rows, columns},
                 seed, is_floating(dtype) ? 1 : 100);
  };
  return {.operation = cat("matmul", p.is_a_turned || p.is_b_turned
                                         ? cat(" of a", p.is_a_turned ? ".T" : "", " and b",
                                               p.is_b_turned ? ".T" : "")
                                         : ""),
          .inputs = {stored(p.m, p.k, p.is_a_turned, 0), stored(p.k, p.n, p.is_b_turned, 1)},
          .function =
              [p](const Values& in) {
                return Values{matmul(p.is_a_turned ? matrix_transpose(in[0]) : in[0],
                                     p.is_b_turned ? matrix_transpose(in[1]) : in[1])};
              },
          .units = units_for_sum(p.k),
          .spread = 1,
          .replaceable = Op::Matmul};
}

Probe biased_matmul_probe(DType dtype, const Product& p) {
  Probe probe = matmul_probe(dtype, p);
  probe.operation += " with a bias";
  probe.inputs.push_back(noise(dtype, {p.n}, 2, 1));
  probe.function = [plain = probe.function](const Values& in) {
    const Value product = plain(in)[0];
    return Values{binary(Op::Add, product, broadcast(in[2], product->shape()))};
  };
  // A 16-bit product may be rounded before its bias is added.
  if (is_half(dtype)) probe.units += dtype == DType::Float16 ? 0x1p13 : 0x1p16;
  return probe;
}

Probes matmul_probes(DType dtype, const backend::DeviceProperties& properties) {
  std::vector<Product> products{
      {1, 67, 45, 71}, {3, 17, 33, 65, true, true}, {1, 33, 4099, 17, true}, {1, 1, 257, 131}};
  if (is_half(dtype))
    products = {{1, 67, 45, 71}, {1, 264, 136, 200}, {3, 131, 129, 133, true}, {1, 1, 264, 136}};
  if (is_half(dtype) && properties.has_warp_groups())
    products.insert(products.end(), {{1, 1100, 136, 520}, {3, 2049, 75, 700, true, true}});
  if (is_half(dtype) && properties.matrix_cores != backend::MatrixCores::None)
    products.insert(products.end(), {{1, 1100, 136, 520}, {2, 516, 452, 260, true, true}});
  if (dtype == DType::Float32) {
    // The larger tiles are taken only where there are enough of them for every multiprocessor.
    const int64_t count = properties.multiprocessors,
                  side = std::lround(std::ceil(std::sqrt(count)));
    products.insert(products.end(), {{1, 1, 1, 1},
                                     {1, 7, 1, 9},
                                     {1, 3, 260, 136},
                                     {1, 1, 68, 1029, false, true},
                                     {1, 129, 255, 3, false, true},
                                     {1, 15, 131, 15},
                                     {1, 31, 259, 15},
                                     {1, 32 * side - 1, 67, 32 * side - 3, false, true},
                                     {1, 64 * side - 1, 37, 64 * side - 3},
                                     {1, 128 * side - 1, 19, 128 * side - 3, true},
                                     {1, 128 * count - 1, 35, 31},
                                     {1, 31, 35, 128 * count - 1, true},
                                     {1, 100, 256 * count + 3, 400, true},
                                     {1, 32, 256 * count + 3, 400, true},
                                     {1, 256 * count + 3, 32, 400},
                                     {1, 517, 451, 449},
                                     {2, 516, 452, 260, true, true}});
  }
  Probes probes;
  for (const Product& product : products) probes.push_back(matmul_probe(dtype, product));
  return probes;
}

Probes convolution_probes(DType dtype, int64_t batch, int64_t channels, bool is_depthwise) {
  const Convolution form{.dtype = dtype,
                         .batch = batch,
                         .channels = channels,
                         .filters = is_depthwise ? channels : channels + 8,
                         .groups = is_depthwise ? channels : 1,
                         .axes = {{{}, {29, 29, 3, 1, 1, 1}, {61, 31, 3, 2, 1, 1}}}};
  const std::array kinds{Convolved::Output, Convolved::Input, Convolved::Filter};
  Probes probes;
  for (const Convolved gives : kinds) {
    Probe& probe = probes.emplace_back(
        Probe{.operation = gives == Convolved::Output  ? "convolution"
                           : gives == Convolved::Input ? "transposed convolution"
                                                       : "convolution's filter gradient",
              .function =
                  [=](const Values& in) {
                    Convolution typed = form.giving(gives);
                    typed.dtype = in[0]->dtype();
                    return Values{convolution(typed, in[0], in[1])};
                  },
              .units = units_for_sum(gives == Convolved::Filter ? form.rows() : form.depth()),
              .spread = 1,
              .replaceable = Op::Convolution});
    for (const Convolved other : kinds) {
      if (other != gives)
        probe.inputs.push_back(noise(dtype, form.type_of(other).shape, int(other)));
    }
  }
  return probes;
}

Probes large_convolution_probes(DType dtype) {
  return convolution_probes(dtype, is_half(dtype) ? 2 : 27, 64);
}

Probes attention_probes(DType dtype) {
  const auto steps = [&](int64_t count, int64_t width, int seed, int64_t heads = 3) {
    return noise(dtype, {2, count, heads, width}, seed, 2);
  };
  const auto attend = [](const Values& in) {
    const bool is_plain = in.size() == 4;
    const Value bias = is_plain ? full({working_type(in[0]->dtype()), {1, 1, 1, 1}}, 0) : in[4];
    const Value seen = is_plain ? full({DType::Bool, {1, 1, 1, 1}}, 1) : cast(in[5], DType::Bool);
    const auto draws = [&](std::size_t i) {
      return is_plain ? full({DType::UInt32, {1, 1, 1, 1}}, 1) : cast(in[i], DType::UInt32);
    };
    const Value y = attention({in[0], in[1], in[2], bias, seen, draws(6), draws(7)},
                              {0.15, true, is_plain ? 0 : 0.25})[0];
    return joined(Values{y}, attention_grad(y->inputs[0], in[3], false));
  };
  // The weights are rounded to the operands' type too.
  const double units = dtype == DType::BFloat16 ? 0x1p18 : dtype == DType::Float16 ? 0x1p15 : 256;
  Probes probes(2, {.operation = "attention",
                    .function = attend,
                    .units = units,
                    .spread = 4,
                    .replaceable = Op::Attention});
  probes[0].inputs = {steps(77, 40, 0),
                      steps(141, 40, 1, 1),
                      steps(141, 24, 2, 1),
                      steps(77, 24, 5),
                      noise(working_type(dtype), {1, 3, 77, 141}, 3),
                      noise(DType::Int32, {2, 1, 1, 141}, 4, 9),
                      noise(DType::Int32, {2, 3, 77, 1}, 6, 1 << 30),
                      noise(DType::Int32, {1, 1, 1, 141}, 7, 1 << 30)};
  // With no bias and no mask, the keys of the future are skipped.
  probes[1].inputs = {steps(141, 64, 0), steps(141, 64, 1), steps(141, 64, 2), steps(141, 64, 5)};
  return probes;
}

Probe decoding_probe(DType dtype) {
  const auto attend = [](const Values& in) {
    const Value one = full({DType::UInt32, {1, 1, 1, 1}}, 1);
    const Value bias = full({working_type(in[0]->dtype()), {1, 1, 1, 1}}, 0);
    return attention({in[0], in[1], in[2], bias, cast(in[3], DType::Bool), one, one}, {0.15});
  };
  return {
      .operation = "attention of one query",
      .inputs = {noise(dtype, {2, 1, 4, 40}, 0, 2), noise(dtype, {2, 601, 2, 40}, 1, 2),
                 noise(dtype, {2, 601, 2, 24}, 2, 2), noise(DType::Int32, {2, 1, 1, 601}, 3, 9)},
      .function = attend,
      .units = dtype == DType::BFloat16  ? 0x1p18
               : dtype == DType::Float16 ? 0x1p15
                                         : 256,
      .spread = 4,
      .replaceable = Op::Attention};
}

Probes fourier_probes(DType dtype) {
  Probes probes;
  for (const int64_t parts : {1, 2}) {
    probes.push_back({.operation = "fourier",
                      .inputs = {noise(dtype, {731, 360, parts}, 0)},
                      .function =
                          [parts](const Values& in) {
                            return Values{fourier_transform(in[0], {360, parts == 2},
                                                            parts == 2 ? 360 : 181, 2)};
                          },
                      .units = 64,
                      .spread = 1,
                      .replaceable = Op::Fourier});
  }
  return probes;
}

Probe large_factorisation_probe(Op op, DType dtype) {
  const int64_t size = op == Op::Cholesky ? 1024 : op == Op::Lu ? 512 : op == Op::Qr ? 256 : 64;
  const auto function = [op, size](const Values& in) -> Values {
    switch (op) {
      case Op::Cholesky: return {cholesky(in[0])};
      case Op::Lu: return lu(slice_axis(in[0], 1, size - 1, size, -1));
      case Op::Qr: return qr(in[0], false);
      default: break;
    }
    // The signs of the vectors are arbitrary.
    Values results = op == Op::Eigh ? eigh(in[0]) : svd(in[0]);
    for (Value& x : results) x = unary(Op::Abs, x);
    return results;
  };
  return {.operation = std::string(op_name(op)),
          .inputs = {dominant(dtype, size, 1)},
          .function = function,
          .units = 4096,
          .spread = 1,
          .replaceable = op};
}

Probes factorisation_probes(DType dtype) {
  Probes probes;
  const auto add = [&](const char* name, int64_t size, Values (*f)(const Value&)) {
    probes.push_back({.operation = name,
                      .inputs = {dominant(dtype, size)},
                      .function = [f](const Values& in) { return f(in[0]); },
                      .units = 512,
                      .spread = 1});
  };
  for (const int64_t size : {5, 71}) {
    add("cholesky", size, [](const Value& x) { return Values{cholesky(x)}; });
    add("triangular_solve", size,
        [](const Value& x) { return Values{triangular_solve(x, x, {.lower = false})}; });
    // With its rows reversed, every pivot needs a swap.
    add("lu", size,
        [](const Value& x) { return lu(slice_axis(x, 1, x->shape()[1] - 1, x->shape()[1], -1)); });
  }
  if (dtype != DType::Float32) return probes;
  add("qr", 5, [](const Value& x) { return qr(x, false); });
  add("eigh", 5, [](const Value& x) { return Values{eigh(x)[0]}; });
  add("svd", 5, [](const Value& x) { return Values{svd(x)[1]}; });
  return probes;
}

}  // namespace tindra::health
