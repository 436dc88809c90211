// Models to and from the JSON in which Keras describes them.
#pragma once

#include "nn/access.h"

namespace tindra::nn {

// The release of Keras whose form is written.
inline constexpr const char* kKerasVersion = "3.16.0";

// Throws UnsupportedError for a layer that is code.
Json describe_layer(const Layer& layer);
// With how it was compiled.
Json describe_model(const Model& model);
// The arguments of Keras's `compile`.
Json describe_compilation(const Model& model);

// Its weights are zeros. It throws ValueError, TypeError or UnsupportedError.
Model read_model(const Json& description, const std::string& keras_version);
void read_compilation(const Json& arguments, const Model& model);

// A layer of a class given to `register_layer`, or none if there is no such class.
std::optional<Layer> make_registered(const std::string& class_name, const Json& settings);

}  // namespace tindra::nn
