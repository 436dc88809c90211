// What BackupAndRestore needs of ModelCheckpoint, and to tell one run of `fit` from another.
#pragma once

#include "nn/training/fit.h"

namespace tindra::nn {

// Throws what saving would. A run must not find that out after an epoch.
void check_saving(const Model& model, const std::string& path);

// Whether `callback` is a ModelCheckpoint for that very file.
bool saves_to(const Callback& callback, const std::string& path);

// What must be the same for a run to go on from a file, by what a message calls it.
Json fingerprint_of(const Run& run);
// The `saved` fingerprint of a file whose model is `config`, less the marks that release 0.1 put on
// layers that give a sequence.
Json renewed_fingerprint(const Json& saved, const Json& config, const Model& model);

// The model's "seed", its learning "rate", and a sample of its "weights".
Json start_of(const Model& model);
// Whether two such have the same weights, but for the rounding of another device or processor.
bool have_same_weights(const Json& a, const Json& b);

}  // namespace tindra::nn
