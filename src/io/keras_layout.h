// Where Keras keeps a model's variables in its file of weights.
#pragma once

#include <map>

#include "tindra/nn/model.h"

namespace tindra::io {

struct StoredVariable {
  std::string path, owner;
  Variable variable;
};

struct KerasLayout {
  explicit KerasLayout(const nn::Model& model);

  std::vector<StoredVariable> weights, optimizer, keys;
  std::map<std::string, std::string> groups;  // The name that each has as an attribute.
};

}  // namespace tindra::io
