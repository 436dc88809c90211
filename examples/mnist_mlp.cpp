// Trains a small dense network on MNIST to about 98% test accuracy, with no Python.
//
//   mnist_mlp mnist.npz [model.keras]
#include <tindra/io.h>
#include <tindra/nn.h>

#include <cstdio>
#include <exception>

using namespace tindra::nn;

int main(int count, char** arguments) try {
  if (count < 2 || count > 3) {
    std::fputs("usage: mnist_mlp mnist.npz [model.keras]\n", stderr);
    return 2;
  }
  const auto data = tindra::io::read_npz(arguments[1], {"x_train", "y_train", "x_test", "y_test"});

  const std::vector<Layer> layers = {
      Rescaling(1.0 / 255), Flatten(),    Dense(512, "relu"),   Dropout(0.2),
      Dense(512, "relu"),   Dropout(0.2), Dense(10, "softmax"),
  };
  const Model model = Sequential(Input({28, 28}), layers);
  model.compile("rmsprop", "sparse_categorical_crossentropy", {"accuracy"});
  model.fit(data.at("x_train"), data.at("y_train"), {.batch_size = 128, .epochs = 10});

  const Logs test = model.evaluate(data.at("x_test"), data.at("y_test"), {.batch_size = 128});
  std::printf("test accuracy: %.4f\n", test["accuracy"]);
  if (count == 3) model.save(arguments[2]);
} catch (const std::exception& error) {
  std::fprintf(stderr, "mnist_mlp: %s\n", error.what());
  return 1;
}
