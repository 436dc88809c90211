/// Computing a function of each draw: derived quantities, predictive draws and the pointwise log
/// likelihood.
#pragma once

#include "tindra/mcmc.h"

namespace tindra::mcmc {

/// From one draw's values, and a random key that no other draw has, to arrays by name. It is traced
/// once, with the draws' type as the default float, and may assign no variable.
using DrawFunction = std::function<NamedArrays(const NamedArrays& draw, const Array& key)>;

struct MapOptions {
  /// With the numbers of the chain and of the draw, it decides that draw's key.
  std::uint64_t seed = 0;
  /// How many draws are computed at once. By default, as many as keep the function's temporaries
  /// within 16 MiB on the CPU, or 1 GiB on a GPU.
  std::optional<std::int64_t> batch_size{};
  /// By default the fit's, or for plain draws the current one.
  std::optional<Device> device{};
};

/// The results of `f` for each of `draws`, which are (chains, draws, ...). The results have those
/// two axes in front of their own, and are in the host's memory.
NamedArrays map_draws(const DrawFunction& f, const NamedArrays& draws,
                      const MapOptions& options = {});
NamedArrays map_draws(const DrawFunction& f, const Fit& fit, MapOptions options = {});

}  // namespace tindra::mcmc
