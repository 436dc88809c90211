// CategoryEncoding and Discretization, which turn numbers into categories' features.
#include "core/text.h"
#include "nn/config/constants.h"
#include "nn/exact.h"
#include "nn/layers/builtin.h"
#include "tindra/nn/functions.h"
#include "tindra/ops.h"

namespace tindra::nn {
namespace {

class Categorizing final : public Builtin {
 public:
  explicit Categorizing(Settings& settings)
      : Builtin(settings),
        has_bins_(settings.class_name() == "Discretization"),
        mode_(settings.text("output_mode", has_bins_ ? "int" : "multi_hot")) {
    if (mode_ != "one_hot" && mode_ != "multi_hot" && mode_ != "count" &&
        (mode_ != "int" || !has_bins_))
      settings.refuse("output_mode");
    settings.only("sparse", false);
    if (has_bins_) {
      edges_ = list_at(settings.all(), "bin_boundaries");
      settings.ignore({"bin_boundaries", "num_bins", "epsilon"});  // The last two are for `adapt`.
    }
    count_ = has_bins_ ? std::ssize(edges_.as_list()) + 1 : settings.integer("num_tokens", {}, 1);
  }

  Tensors call(const Tensors& inputs, Pass& /*pass*/) override {
    Array ids = only_input(inputs, 1).values;
    if (has_bins_) ids = digitize(ids, astype(constant_of(edges_, dtype()), dtype()));
    if (!is_integer(ids.dtype())) ids = exact_integers(ids, DType::Int32, "CategoryEncoding: ids");
    if (mode_ == "int") return {{ids}};
    if (mode_ == "one_hot") {
      const bool is_column = ids.ndim() > 1 && ids.shape().back() == 1;
      return {{one_hot(is_column ? squeeze(ids, -1) : ids, count_, -1, dtype())}};
    }
    if (ids.ndim() < 2) fail("received one axis, expected (batch, ids) for ", mode_);
    const Array marks = one_hot(ids, count_, -1, dtype());
    return {{mode_ == "count" ? sum(marks, 1) : max(marks, 1)}};
  }

 private:
  bool has_bins_;
  std::string mode_;
  Json edges_;
  int64_t count_ = 0;
};

}  // namespace

LayerKinds category_kinds() {
  return {{"CategoryEncoding", make_kind<Categorizing>},
          {"Discretization", make_kind<Categorizing>}};
}

}  // namespace tindra::nn
