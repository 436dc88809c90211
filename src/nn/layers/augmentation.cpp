// Augmentation of images, which does nothing outside training. Its settings are kept for saving.
#include "core/text.h"
#include "nn/layers/builtin.h"

namespace tindra::nn {
namespace {

class Augmenting final : public Builtin {
 public:
  explicit Augmenting(Settings& settings) : Builtin(settings) { settings.ignore_all(); }

  Tensors call(const Tensors& inputs, Pass& pass) override {
    if (pass.training) {
      fail<UnsupportedError>("augmentation is not supported in training; the model can predict ",
                             "and be evaluated, and Keras can train it");
    }
    return {{computed(only_input(inputs).values)}};
  }
};

}  // namespace

LayerKinds augmentation_kinds() {
  LayerKinds kinds;
  for (const char* name : {"AugMix",
                           "CutMix",
                           "MixUp",
                           "RandAugment",
                           "RandomBrightness",
                           "RandomColorDegeneration",
                           "RandomColorJitter",
                           "RandomContrast",
                           "RandomCrop",
                           "RandomElasticTransform",
                           "RandomErasing",
                           "RandomFlip",
                           "RandomGaussianBlur",
                           "RandomGrayscale",
                           "RandomHue",
                           "RandomInvert",
                           "RandomPerspective",
                           "RandomPosterization",
                           "RandomRotation",
                           "RandomSaturation",
                           "RandomSharpness",
                           "RandomShear",
                           "RandomTranslation",
                           "RandomZoom",
                           "Solarization"})
    kinds.push_back({name, make_kind<Augmenting>});
  return kinds;
}

}  // namespace tindra::nn
