// EinsumDense, which also makes the projections of attention.
#include <algorithm>
#include <numeric>

#include "core/shape.h"
#include "core/text.h"
#include "core/vectors.h"
#include "nn/initializers.h"
#include "nn/layers/builtin.h"
#include "tindra/linalg.h"
#include "tindra/ops.h"

namespace tindra::nn {
namespace {

constexpr std::size_t kAbsent = std::string::npos;

class Contracting final : public Builtin {
 public:
  explicit Contracting(Settings& settings)
      : Builtin(settings),
        equation_(settings.text("equation", "")),
        bias_axes_(settings.text("bias_axes", "")),
        output_shape_(settings.integers("output_shape")),
        activation_(activation_of(settings, "activation", "linear")),
        kernel_(weight_options(settings, "kernel", "glorot_uniform")),
        bias_(weight_options(settings, "bias", "zeros")) {
    constexpr std::size_t kLongest = 128;
    const std::size_t comma = equation_.find(','), arrow = equation_.find("->");
    if (arrow == kAbsent || comma >= arrow || equation_.size() > kLongest)
      settings.expected("equation", "one such as 'ab,bc->ac'");
    input_ = equation_.substr(0, comma);
    kernel_axes_ = equation_.substr(comma + 1, arrow - comma - 1);
    output_ = equation_.substr(arrow + 2);
    elides_first_ = input_.starts_with("...");
    std::erase(input_, '.');
    std::erase(output_, '.');
  }

  void build(const Shapes& shapes) override {
    const Shape& given = shapes[0];
    if (given.size() < input_.size())
      fail("received the shape ", shape_text(given), ", which has too few axes for ", equation_);
    const std::size_t elided = given.size() - input_.size();
    const auto extent = [&](char axis) {
      if (const std::size_t at = output_.find(axis); at != kAbsent) {
        const std::size_t from_end = output_.size() - at;
        if (from_end <= output_shape_.size()) return output_shape_[output_shape_.size() - from_end];
      }
      if (const std::size_t at = input_.find(axis); at != kAbsent)
        return given[at + (elides_first_ ? elided : 0)];
      fail("neither the input nor output_shape gives an extent to '", axis, "' of ", equation_);
    };
    Shape shape;
    for (const char axis : kernel_axes_) shape.push_back(extent(axis));
    weights_ = {add_weight_of("kernel", first_kernel(shape), kernel_)};
    if (bias_axes_.empty()) return;
    if (bias_axes_.find_first_not_of(output_) != kAbsent)
      fail("received bias_axes='", bias_axes_, "', expected axes of the result of ", equation_);
    shape.clear();
    for (const char axis : output_.substr(output_.find_first_of(bias_axes_)))
      shape.push_back(bias_axes_.find(axis) == kAbsent ? 1 : extent(axis));
    if (!elides_first_) shape.resize(shape.size() + elided, 1);
    weights_.push_back(add_weight("bias", shape, bias_));
  }

  Tensors call(const Tensors& inputs, Pass& /*pass*/) override {
    const Array y = einsum(equation_, {computed(only_input(inputs).values), computed(weights_[0])});
    return {{activation_(bias_axes_.empty() ? y : y + computed(weights_[1]))}};
  }

 private:
  // It is drawn as a matrix from the summed axes to the others, which gives it the right fans.
  [[nodiscard]] Array first_kernel(const Shape& shape) const {
    if (std::ranges::any_of(shape, [](int64_t extent) { return extent < 1; }))
      fail("the kernel would have the shape ", shape_text(shape), ", expected fixed extents");
    check_shape("a kernel", shape);
    Shape order(shape.size()), extents;
    std::iota(order.begin(), order.end(), 0);
    const auto is_summed = [&](int64_t i) { return output_.find(kernel_axes_[i]) == kAbsent; };
    const std::size_t summed =
        order.size() - std::ranges::stable_partition(order, is_summed).size();
    for (const int64_t i : order) extents.push_back(shape[i]);
    const Shape matrix = {element_count(extents, 0, summed), element_count(extents, summed)};
    const Array drawn = reshape(initial_value(kernel_.initializer, matrix, dtype()), extents);
    Shape places(order.size());
    std::iota(places.begin(), places.end(), 0);
    return moveaxis(drawn, places, order);
  }

  std::string equation_, bias_axes_;
  std::string input_, kernel_axes_, output_;  // The letters of the equation's three parts.
  bool elides_first_ = false;
  Shape output_shape_;
  GateFunction activation_;
  WeightOptions kernel_, bias_;
  Variables weights_;
};

}  // namespace

LayerKinds einsum_kinds() { return {{"EinsumDense", make_kind<Contracting>}}; }

}  // namespace tindra::nn
