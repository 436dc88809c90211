#include <algorithm>
#include <array>

#include "core/shape.h"
#include "core/text.h"
#include "nn/graph.h"
#include "nn/naming.h"

namespace tindra::nn {
namespace {

using Line = std::array<std::string, 4>;

int64_t count_of(const Variables& weights) {
  int64_t count = 0;
  for (const Variable& weight : weights) count += element_count(weight.shape());
  return count;
}

std::string grouped(int64_t count) {
  if (count < 1000) return cat(count);
  return cat(grouped(count / 1000), ",", cat(1000 + count % 1000).substr(1));
}

void add_once(std::string& list, const std::string& item) {
  if (cat(", ", list, ", ").find(cat(", ", item, ", ")) == std::string::npos)
    list += cat(list.empty() ? "" : ", ", item);
}

Line line_of(const Graph& graph, const Layer& layer) {
  Line line = {printable(cat(layer.name(), " (", layer.class_name(), ")")), "",
               grouped(count_of(layer.weights())), ""};
  for (const Application* call : graph.applications) {
    if (&state_of(call->layer) != &state_of(layer)) continue;
    for (const detail::Signature& result : call->results)
      add_once(line[1], shape_text(result.shape));
    for (const Symbol& input : call->inputs)
      add_once(line[3], printable(Access::source(input).layer.name()));
  }
  return line;
}

std::size_t width_of(const std::string& text) {
  return std::ranges::count_if(text, [](char byte) { return (byte & 0xC0) != 0x80; });
}

}  // namespace

std::string Model::summary() const {
  const Graph& graph = graph_of(*this);
  std::vector<Line> lines = {{"Layer", "Output shape", "Parameters", "Takes"}};
  for (const Layer& layer : graph.operations) lines.push_back(line_of(graph, layer));
  std::array<std::size_t, 3> widths{};
  for (const Line& line : lines) {
    for (std::size_t i = 0; i < widths.size(); ++i)
      widths[i] = std::max(widths[i], width_of(line[i]));
  }
  std::string text = cat("Model: ", printable(name()), "\n");
  for (const Line& line : lines) {
    const auto gap = [&](std::size_t i) { return std::string(widths[i] - width_of(line[i]), ' '); };
    text += cat(line[0], gap(0), "  ", line[1], gap(1), "  ", gap(2), line[2]);
    text += graph.is_sequential() || line[3].empty() ? "\n" : cat("  ", line[3], "\n");
  }
  return cat(text, "Parameters: ", grouped(count_of(weights())), ", of which ",
             grouped(count_of(trainable_weights())), " are trainable\n");
}

}  // namespace tindra::nn
