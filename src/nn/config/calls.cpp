#include "nn/config/calls.h"

#include <algorithm>
#include <array>

#include "core/text.h"
#include "core/vectors.h"
#include "nn/config/constants.h"
#include "nn/config/nest.h"
#include "nn/layers/builtin.h"

namespace tindra::nn {
namespace {

bool is_tensor(const Json& value) { return value["class_name"] == Json("__keras_tensor__"); }

// Binds the arguments of a call whose tensors are all known.
class Binder {
 public:
  Binder(Settings& keywords, FindTensor find) : keywords_(keywords), find_(find) {}

  // The first argument holds the inputs, however many there are.
  void bind_usual(const Json::List& arguments, Application& call) {
    if (arguments.size() != 1) refuse_count(arguments, "only one is");
    Json::List arrays;
    split_nest(arguments, is_stored_array, arrays);
    if (!arrays.empty())
      fail<UnsupportedError>(keywords_.class_name(), " has a constant among its inputs");
    call.inputs = symbols_in(arguments);
    if (takes_states(call.layer)) extend(call.inputs, symbols_in(keywords_.take("initial_state")));
    const Json& given = keywords_.take("mask");
    for (const Json& mask : items_of(given) ? *items_of(given) : Json::List{given})
      call.masks.push_back(symbol_of(mask, "mask"));
    if (std::ranges::none_of(call.masks, &std::optional<Symbol>::has_value)) call.masks.clear();
    if (call.masks.size() > call.inputs.size()) keywords_.refuse("mask");
  }

  void bind_attention(const Json::List& arguments, Application& call) {
    const std::array<std::string, 3> roles = {"query", "value", "key"};
    if (arguments.size() > roles.size()) refuse_count(arguments, "at most three are");
    for (std::size_t i = 0; i < roles.size(); ++i) {
      const std::string mask = roles[i] + "_mask";
      const auto input =
          symbol_of(i < arguments.size() ? arguments[i] : keywords_.take(roles[i]), roles[i]);
      if (!input && i < 2) keywords_.expected(roles[i], "a tensor");
      call.inputs.push_back(input ? *input : call.inputs[1]);
      const auto given = symbol_of(keywords_.take(mask), mask);
      call.masks.push_back(input || given ? given : call.masks[1]);
    }
    // Keras's layer reads the query's own mask, whatever it is given.
    if (call.layer.class_name() == "MultiHeadAttention") call.masks[0].reset();
    const Json& seen = keywords_.take("attention_mask");
    if (is_stored_array(seen)) {
      call.keywords = call.keywords.with("attention_mask", seen);
    } else if (const auto mask = symbol_of(seen, "attention_mask")) {
      call.inputs.push_back(*mask);
    }
  }

  [[nodiscard]] Symbols symbols_in(const Json& value) const {
    Json::List tensors;
    split_nest(value, is_tensor, tensors);
    Symbols symbols;
    for (const Json& tensor : tensors) symbols.push_back(find_(tensor).value());
    return symbols;
  }

 private:
  [[nodiscard]] std::optional<Symbol> symbol_of(const Json& value, std::string_view key) const {
    if (value.is_null()) return {};
    if (!is_tensor(value))
      fail<UnsupportedError>(keywords_.class_name(), " has a constant for its ", key);
    return find_(value);
  }

  [[noreturn]] void refuse_count(const Json::List& arguments, const char* limit) const {
    fail<UnsupportedError>(keywords_.class_name(), " has ", arguments.size(),
                           " positional arguments, and ", limit, " supported");
  }

  Settings& keywords_;
  FindTensor find_;
};

}  // namespace

std::optional<Application> read_call(const Json& entry, const std::optional<Layer>& layer,
                                     const Json& node, FindTensor find, bool is_before_3_16) {
  Settings keywords(cat("the call of ", brief(entry["name"])), node["kwargs"]);
  const Json::List& arguments = list_at(node, "args");
  Json::List tensors;
  const Json argument_nest = split_nest(arguments, is_tensor, tensors);
  const Json keyword_nest = split_nest(without(keywords.all(), {"training"}), is_tensor, tensors);
  Symbols listed;
  for (const Json& tensor : tensors) {
    const std::optional<Symbol> symbol = find(tensor);
    if (!symbol) return {};
    listed.push_back(*symbol);
  }

  Application call{.layer = layer ? *layer : make_operation(entry, argument_nest, keyword_nest),
                   .arguments = argument_nest};
  if (!keywords.take("training").is_null()) call.training = keywords.flag("training", false);
  // Earlier releases wrote down the default, and let `fit` override it.
  if (call.training == false && is_before_3_16) call.training.reset();
  if (const Json& flags = state_of(call.layer).keywords; !flags.is_null()) {
    call.keywords = flags;
    for (const auto& [key, usual] : flags.as_object())
      call.keywords = call.keywords.with(key, keywords.flag(key, usual.as_bool()));
  }
  if (!layer || has_heads(*layer)) {
    call.keyword_nest = keyword_nest;
    call.listed = listed;
  }
  if (!layer) {
    call.inputs = listed;
    return call;
  }
  Binder binder(keywords, find);
  if (has_heads(*layer)) {
    binder.bind_attention(arguments, call);
  } else {
    binder.bind_usual(arguments, call);
  }
  keywords.finish();
  return call;
}

}  // namespace tindra::nn
