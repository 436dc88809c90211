// Symbols. A layer's results are inferred by calling it on arrays that have no values.
#include <algorithm>

#include "array/access.h"
#include "array/trace.h"
#include "core/shape.h"
#include "core/text.h"
#include "nn/graph.h"
#include "nn/layers/builtin.h"

namespace tindra::nn {
namespace {

using detail::Signature;

thread_local bool is_probing = false;

const Signature& signature_of(const Symbol& symbol) {
  return Access::source(symbol).results[Access::index(symbol)];
}

constexpr int64_t kProbeRows = 3;
// It has many divisors, so that a reshape is likely to fit.
constexpr int64_t kProbeExtent = 120;

Array stand_in(Shape shape, DType dtype, int64_t extent) {
  std::ranges::replace(shape, kAny, extent);
  shape[0] = kProbeRows;
  check_shape("an input", shape);
  return placeholder(shape, dtype);
}

std::vector<Signature> probe(const Application& application, int64_t extent) {
  const Trace trace;
  const Probing probing;
  Tensors sources;
  for (const Symbol& symbol : sources_of(application)) {
    const Signature& given = signature_of(symbol);
    sources.push_back({stand_in(given.shape, given.dtype, extent)});
    if (given.mask) sources.back().mask = stand_in(*given.mask, DType::Bool, extent);
  }
  Pass pass;
  std::vector<Signature> results;
  for (const Tensor& result : run_application(application, sources, pass)) {
    results.push_back({result.values.shape(), result.values.dtype()});
    if (result.mask) results.back().mask = result.mask->shape();
  }
  return results;
}

// Makes the batch kAny, and whatever else the two probes disagree on.
void generalise(Shape& shape, const Shape& other, const Layer& layer) {
  if (shape.empty() || shape[0] != kProbeRows || shape.size() != other.size()) {
    if (is_operation(layer)) {
      fail<UnsupportedError>("the operation '", layer.name(), "' gives the shape ", shape,
                             " for a batch of ", kProbeRows,
                             ", and only results with a row for each row are supported");
    }
    fail(layer.class_name(), " '", layer.name(), "': gave the shape ", shape, " for a batch of ",
         kProbeRows, ", expected a row for each row");
  }
  for (std::size_t i = 0; i < shape.size(); ++i) {
    if (i == 0 || shape[i] != other[i]) shape[i] = kAny;
  }
}

}  // namespace

Probing::Probing() : outer_(std::exchange(is_probing, true)) {}
Probing::~Probing() { is_probing = outer_; }
bool Probing::is_on() { return is_probing; }

const Shape& Symbol::shape() const { return signature_of(*this).shape; }
DType Symbol::dtype() const { return signature_of(*this).dtype; }

Symbols sources_of(const Application& application) {
  Symbols sources = application.inputs;
  for (const auto& mask : application.masks) {
    if (mask) sources.push_back(*mask);
  }
  return sources;
}

Tensors run_application(const Application& application, Tensors sources, Pass& pass) {
  std::size_t next = application.inputs.size();
  for (std::size_t i = 0; i < application.masks.size(); ++i) {
    if (application.masks[i]) sources[i].mask = sources[next++].values;
  }
  sources.erase(sources.begin() + std::ssize(application.inputs), sources.end());
  const bool outer = std::exchange(pass.training, application.training.value_or(pass.training));
  const Json outer_keywords = std::exchange(pass.keywords, application.keywords);
  Tensors results = application.layer(sources, pass);
  pass.keywords = outer_keywords;
  pass.training = outer;
  return results;
}

Symbols add_application(Application application) {
  if (application.keywords.is_null()) application.keywords = state_of(application.layer).keywords;
  Shapes shapes;
  bool has_free_extent = false;
  for (const Symbol& input : application.inputs) {
    shapes.push_back(input.shape());
    has_free_extent |= std::ranges::count(input.shape(), kAny) > 1;
  }
  application.layer.build(shapes);

  std::vector<Signature> results = probe(application, kProbeExtent);
  const std::vector<Signature> others =
      has_free_extent ? probe(application, 2 * kProbeExtent) : results;
  for (std::size_t i = 0; i < results.size(); ++i) {
    const Signature& other = others.at(i);
    generalise(results[i].shape, other.shape, application.layer);
    if (auto& mask = results[i].mask)
      generalise(*mask, other.mask.value_or(*mask), application.layer);
  }
  application.results = std::move(results);

  const auto source = std::make_shared<const Application>(std::move(application));
  Symbols symbols;
  for (std::size_t i = 0; i < source->results.size(); ++i)
    symbols.push_back(Access::symbol(source, i));
  return symbols;
}

std::string shape_text(const Shape& shape) {
  std::string text;
  for (const int64_t extent : shape)
    text += cat(text.empty() ? "" : ", ", extent == kAny ? "None" : cat(extent));
  return cat("(", text, shape.size() == 1 ? ",)" : ")");
}

}  // namespace tindra::nn
