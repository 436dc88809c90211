// Trains a model, and leaves it as model.keras with its input as x.npy.
#include <tindra/tindra.h>

#include <cstdio>

using namespace tindra;

int main() try {
  const Array x = reshape(sin(arange(0.0, 512.0)), {128, 4});
  const Array y = matmul(x, ones({4, 1}));
  const nn::Model model = nn::Sequential(nn::Input({4}), {nn::Dense(8, "tanh"), nn::Dense(1)});
  model.compile(nn::Adam({.learning_rate = 0.02}), "mse");
  const double before = model.evaluate(x, y)["loss"];
  model.fit(x, y, {.epochs = 20, .verbose = nn::Verbosity::Silent});
  const double after = model.evaluate(x, y)["loss"];
  model.save("model.keras");
  io::write_npy("x.npy", x);
  std::printf("The loss went from %g to %g\n", before, after);
  return after < before / 2 ? 0 : 1;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
