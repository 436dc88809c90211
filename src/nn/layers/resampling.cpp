// Layers that change the extents of space: cropping, repeating and resizing.
#include <algorithm>
#include <array>

#include "core/text.h"
#include "nn/layers/windows.h"
#include "tindra/image.h"
#include "tindra/ops.h"

namespace tindra::nn {
namespace {

constexpr int64_t kMostSide = 1 << 20;

image::Filter filter_of(Settings& settings, const std::string& fallback) {
  using enum image::Filter;
  constexpr std::array<std::pair<std::string_view, image::Filter>, 5> kFilters = {
      {{"nearest", Nearest},
       {"bilinear", Linear},
       {"bicubic", Cubic},
       {"lanczos3", Lanczos3},
       {"lanczos5", Lanczos5}}};
  const std::string name = settings.text("interpolation", fallback);
  for (const auto& [known, filter] : kFilters) {
    if (known == name) return filter;
  }
  settings.refuse("interpolation");
}

// These take (batch, height, width, channels).

Array stretched(const Array& x, const Shape& size, image::Filter filter, bool antialias = false) {
  const Array y =
      image::resize(x, {x.shape()[0], size[0], size[1], x.shape()[3]}, filter, antialias);
  return astype(is_floating(x.dtype()) ? y : round(y), x.dtype());
}

Array middle_of(const Array& x, const Shape& size) {
  const int64_t top = (x.shape()[1] - size[0]) / 2, left = (x.shape()[2] - size[1]) / 2;
  return subscript(x, {Slice{}, Slice{top, top + size[0]}, Slice{left, left + size[1]}});
}

// The height that gives the image the proportions of `size`, and the width that does.
Shape in_proportion(const Array& x, const Shape& size) {
  return {x.shape()[2] * size[0] / size[1], x.shape()[1] * size[1] / size[0]};
}

Array cut_to_proportions(const Array& x, const Shape& size) {
  Shape kept = in_proportion(x, size);
  for (int i = 0; i < 2; ++i) kept[i] = std::max<int64_t>(std::min(kept[i], x.shape()[i + 1]), 1);
  return middle_of(x, kept);
}

Array padded_to_proportions(const Array& x, const Shape& size, double fill) {
  const Shape whole = in_proportion(x, size);
  PadWidths widths(4);
  for (int i = 0; i < 2; ++i) {
    const int64_t margin = std::max<int64_t>(whole[i] - x.shape()[i + 1], 0) / 2;
    widths[i + 1] = {margin, margin};
  }
  return pad(x, widths, PadMode::Constant, astype(asarray(fill), x.dtype()));
}

Shape height_and_width(Settings& settings) {
  return {settings.integer("height", {}, 1, kMostSide),
          settings.integer("width", {}, 1, kMostSide)};
}

Layer resizing(Settings& settings) {
  settings.ignore({"bounding_box_format"});
  return unary(settings, Mask::Drop, resizer(settings, height_and_width(settings)));
}

class MiddleCrop final : public Builtin {
 public:
  explicit MiddleCrop(Settings& settings)
      : Builtin(settings), space_(settings, 2), size_(height_and_width(settings)) {
    settings.ignore({"bounding_box_format"});
  }

  Tensors call(const Tensors& inputs, Pass& /*pass*/) override {
    const Array x = computed(space_.input(inputs));
    if (x.shape()[1] >= size_[0] && x.shape()[2] >= size_[1])
      return space_.output(middle_of(x, size_));
    return space_.output(stretched(cut_to_proportions(x, size_), size_, image::Filter::Linear));
  }

 private:
  Space space_;
  Shape size_;
};

Layer up_sampling(Settings& settings) {
  const Space space(settings);
  const Shape factors = space.sizes(settings, "size", Shape{2});
  const auto filter = space.rank() == 2 ? filter_of(settings, "nearest") : image::Filter::Nearest;
  return stateless(settings, [=](const Tensors& inputs) {
    Array x = space.input(inputs);
    if (filter != image::Filter::Nearest) {
      return space.output(
          stretched(x, {x.shape()[1] * factors[0], x.shape()[2] * factors[1]}, filter));
    }
    for (int i = 0; i < space.rank(); ++i) x = repeat(x, {factors[i]}, i + 1);
    return space.output(x);
  });
}

Layer cropping_layer(Settings& settings) {
  const Space space(settings);
  return stateless(
      settings, [space, widths = space.widths(settings, "cropping")](const Tensors& inputs) {
        const Array x = space.input(inputs);
        std::vector<Index> kept = {Slice{}};
        for (int axis = 1; axis <= space.rank(); ++axis) {
          const auto [before, after] = widths[axis];
          const int64_t extent = x.shape()[axis];
          if (before + after >= extent)
            fail("cropping ", before, " and ", after, " leaves nothing of an extent of ", extent);
          kept.emplace_back(Slice{before, extent - after});
        }
        return space.output(subscript(x, kept));
      });
}

}  // namespace

GateFunction resizer(Settings& settings, const Shape& size) {
  const Space space(settings, 2);
  const image::Filter filter = filter_of(settings, "bilinear");
  const bool antialias = settings.flag("antialias", false);
  const bool crops = settings.flag("crop_to_aspect_ratio", false);
  const bool pads = settings.flag("pad_to_aspect_ratio", false);
  const double fill = settings.number("fill_value", 0);
  settings.only("fill_mode", "constant");
  return [=](const Array& images) {
    const Array x = space.input({{images}});
    const Array framed = crops  ? cut_to_proportions(x, size)
                         : pads ? padded_to_proportions(x, size, fill)
                                : x;
    return space.output(stretched(framed, size, filter, antialias))[0].values;
  };
}

LayerKinds resampling_kinds() {
  return {{"Resizing", resizing},         {"CenterCrop", make_kind<MiddleCrop>},
          {"UpSampling1D", up_sampling},  {"UpSampling2D", up_sampling},
          {"UpSampling3D", up_sampling},  {"Cropping1D", cropping_layer},
          {"Cropping2D", cropping_layer}, {"Cropping3D", cropping_layer}};
}

#define TINDRA_CROPPING(Name)                                                       \
  Layer Name(const Shape& cropping, const LayerOptions& options) {                  \
    return make_builtin(#Name, options.name, {{"cropping", one_or_all(cropping)}}); \
  }
TINDRA_CROPPING(Cropping1D)
TINDRA_CROPPING(Cropping2D)
TINDRA_CROPPING(Cropping3D)
#undef TINDRA_CROPPING

Layer UpSampling1D(int64_t size, const LayerOptions& options) {
  return make_builtin("UpSampling1D", options.name, {{"size", size}});
}

Layer UpSampling2D(const Shape& size, const std::string& interpolation,
                   const LayerOptions& options) {
  return make_builtin("UpSampling2D", options.name,
                      {{"size", one_or_all(size)}, {"interpolation", interpolation}});
}

Layer UpSampling3D(const Shape& size, const LayerOptions& options) {
  return make_builtin("UpSampling3D", options.name, {{"size", one_or_all(size)}});
}

Layer Resizing(int64_t height, int64_t width, const std::string& interpolation,
               const LayerOptions& options) {
  return make_builtin("Resizing", options.name,
                      {{"height", height}, {"width", width}, {"interpolation", interpolation}});
}

Layer CenterCrop(int64_t height, int64_t width, const LayerOptions& options) {
  return make_builtin("CenterCrop", options.name, {{"height", height}, {"width", width}});
}

}  // namespace tindra::nn
