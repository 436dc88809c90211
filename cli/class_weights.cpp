#include "class_weights.h"

#include <charconv>
#include <cmath>

#include "core/text.h"
#include "model_flags.h"
#include "nn/training/class_weights.h"

namespace tindra::cli {
namespace {

template <class T>
bool parse(std::string_view text, T& number) {
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  return error == std::errc() && end == text.data() + text.size() && number >= 0 &&
         std::isfinite(number);
}

// How many of the first `rows` rows each class has.
std::map<std::int64_t, double> count_classes(const Array& targets, std::int64_t rows) {
  const nn::Classes labels = nn::classes_of(targets, targets.ndim() > 1 ? targets.shape()[1] : 1);
  std::map<std::int64_t, double> counts;
  for (std::int64_t row = 0; row < rows; ++row) ++counts[labels[row]];
  return counts;
}

std::map<std::int64_t, double> balanced(const Array& targets, std::int64_t rows) {
  if (targets.ndim() > 2) {
    fail<UsageError>("--class-weight needs one class for each row, and the targets have the shape ",
                     targets.shape());
  }
  std::map<std::int64_t, double> weights = count_classes(targets, rows);
  for (auto& [label, weight] : weights) weight = rows / (weight * weights.size());
  return weights;
}

}  // namespace

std::map<std::int64_t, double> class_weights(const Arguments& arguments, const Array& targets,
                                             std::int64_t rows) {
  const std::vector<std::string> pairs = list_of(arguments, "class-weight");
  if (pairs.size() == 1 && pairs[0] == "balanced") return balanced(targets, rows);
  std::map<std::int64_t, double> weights;
  for (const std::string_view pair : pairs) {
    const std::size_t mark = pair.find_first_of("=:");
    std::int64_t label = 0;
    if (mark == pair.npos || !parse(pair.substr(0, mark), label) || weights.contains(label) ||
        !parse(pair.substr(mark + 1), weights[label])) {
      fail<UsageError>(
          "--class-weight takes 'balanced', or each class once with its weight, as in ",
          "0=1,1=6.5; not '", pair, "'");
    }
  }
  if (weights.empty() || targets.ndim() > 2) return weights;
  const std::map<std::int64_t, double> counts = count_classes(targets, rows);
  for (const auto& [label, weight] : weights) {
    if (!counts.contains(label))
      notify_once(cat("--class-weight names the class ", label, ", which no training row has"));
  }
  return weights;
}

}  // namespace tindra::cli
