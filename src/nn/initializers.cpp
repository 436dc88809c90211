#include "nn/initializers.h"

#include <array>
#include <cmath>

#include "core/shape.h"
#include "core/text.h"
#include "nn/access.h"
#include "nn/naming.h"
#include "nn/settings.h"
#include "tindra/linalg.h"
#include "tindra/ops.h"
#include "tindra/random.h"

namespace tindra::nn {
namespace {

thread_local std::uint64_t seed_state = 0;
thread_local bool skips_initializers = false;

using Draw = std::function<Array(const Array& key, const Shape& shape, DType dtype)>;

Draw constant(double value) {
  return [=](const Array&, const Shape& shape, DType dtype) { return full(shape, value, dtype); };
}

Draw uniform(Settings& settings) {
  const double low = settings.number("minval", -0.05), high = settings.number("maxval", 0.05);
  return [=](const Array& key, const Shape& shape, DType dtype) {
    return random::uniform(key, shape, low, high, dtype);
  };
}

Draw normal(Settings& settings, bool truncated) {
  const double centre = settings.number("mean", 0), spread = settings.number("stddev", 0.05, 0);
  return [=](const Array& key, const Shape& shape, DType dtype) {
    return centre + spread * (truncated ? random::truncated_normal(key, shape, -2.0, 2.0, dtype)
                                        : random::normal(key, shape, dtype));
  };
}

Draw scaled(double scale, const std::string& mode, const std::string& distribution) {
  // The standard deviation of a normal distribution that is cut at 2.
  constexpr double kTruncatedSpread = 0.87962566103423978;
  if (mode != "fan_in" && mode != "fan_out" && mode != "fan_avg")
    fail("VarianceScaling: received mode=", mode, ", expected fan_in, fan_out or fan_avg");
  const bool is_truncated = distribution == "truncated_normal" || distribution == "normal";
  if (!is_truncated && distribution != "uniform" && distribution != "untruncated_normal")
    fail("VarianceScaling: received the unknown distribution ", distribution);
  return [=](const Array& key, const Shape& shape, DType dtype) {
    const std::size_t rank = shape.size();
    const int64_t window = rank > 2 ? element_count(shape, 0, rank - 2) : 1;
    const auto in = static_cast<double>(rank ? window * shape[rank > 1 ? rank - 2 : 0] : 1);
    const auto out = static_cast<double>(rank ? window * shape.back() : 1);
    const double fan = mode == "fan_in" ? in : mode == "fan_out" ? out : (in + out) / 2;
    const double spread = std::sqrt(scale / std::max(fan, 1.0));
    if (is_truncated)
      return random::truncated_normal(key, shape, -2.0, 2.0, dtype) * (spread / kTruncatedSpread);
    if (distribution != "uniform") return random::normal(key, shape, dtype) * spread;
    return random::uniform(key, shape, -std::sqrt(3) * spread, std::sqrt(3) * spread, dtype);
  };
}

// On the CPU, where it needs no kernel to be compiled.
Draw orthogonal(double gain) {
  return [=](const Array& key, const Shape& shape, DType dtype) {
    if (shape.size() < 2) fail("Orthogonal: received the shape ", shape, ", expected a matrix");
    const int64_t rows = element_count(shape, 0, shape.size() - 1), columns = shape.back();
    const int64_t narrow = std::min(rows, columns);
    std::string bytes(rows * columns * itemsize(dtype), '\0');
    {
      const DeviceScope on_cpu(Device("cpu"));
      const auto [q, r] = linalg::qr(random::normal(key, {std::max(rows, columns), narrow}, dtype));
      const Array signs = where(sum(r * eye(narrow, {}, 0, dtype), 0) < 0, -gain, gain);
      const Array tall = q * astype(signs, dtype);
      (rows < columns ? matrix_transpose(tall) : tall).copy_to(bytes.data());
    }
    return Array(bytes.data(), shape, dtype);
  };
}

Draw identity(double gain) {
  return [=](const Array&, const Shape& shape, DType dtype) {
    if (shape.size() != 2) fail("Identity: received the shape ", shape, ", expected a matrix");
    return eye(shape[0], shape[1], 0, dtype) * gain;
  };
}

struct Kind {
  const char* class_name;
  Draw (*make)(Settings&);
};

constexpr std::array<Kind, 15> kKinds = {{
    {"Zeros", [](Settings&) { return constant(0); }},
    {"Ones", [](Settings&) { return constant(1); }},
    {"Constant", [](Settings& s) { return constant(s.number("value", 0)); }},
    {"RandomUniform", uniform},
    {"RandomNormal", [](Settings& s) { return normal(s, false); }},
    {"TruncatedNormal", [](Settings& s) { return normal(s, true); }},
    {"GlorotUniform", [](Settings&) { return scaled(1, "fan_avg", "uniform"); }},
    {"GlorotNormal", [](Settings&) { return scaled(1, "fan_avg", "truncated_normal"); }},
    {"HeUniform", [](Settings&) { return scaled(2, "fan_in", "uniform"); }},
    {"HeNormal", [](Settings&) { return scaled(2, "fan_in", "truncated_normal"); }},
    {"LecunUniform", [](Settings&) { return scaled(1, "fan_in", "uniform"); }},
    {"LecunNormal", [](Settings&) { return scaled(1, "fan_in", "truncated_normal"); }},
    {"VarianceScaling",
     [](Settings& s) {
       return scaled(s.number("scale", 1, 0), s.text("mode", "fan_in"),
                     s.text("distribution", "truncated_normal"));
     }},
    {"Orthogonal", [](Settings& s) { return orthogonal(s.number("gain", 1)); }},
    {"Identity", [](Settings& s) { return identity(s.number("gain", 1)); }},
}};

const Kind& kind_named(const std::string& name) {
  std::string known;
  for (const Kind& kind : kKinds) {
    if (same_words(kind.class_name, name)) return kind;
    known += cat(known.empty() ? "" : ", ", snake_case(kind.class_name));
  }
  fail<UnsupportedError>("the initializer '", name, "' is not supported; there are ", known);
}

struct Resolved {
  Draw draw;
  std::optional<int64_t> seed;
};

Resolved resolve(const Json& config) {
  const Kind& kind = kind_named(identifier_of(config));
  Settings settings(kind.class_name, config.is_string() ? Json::object() : config["config"]);
  Resolved resolved{kind.make(settings), settings.optional_integer("seed")};
  settings.finish();
  return resolved;
}

}  // namespace

std::uint64_t next_bits(std::uint64_t& state) {
  std::uint64_t bits = state += 0x9E3779B97F4A7C15;
  bits = (bits ^ (bits >> 30)) * 0xBF58476D1CE4E5B9;
  bits = (bits ^ (bits >> 27)) * 0x94D049BB133111EB;
  return bits ^ (bits >> 31);
}

void set_seed(std::uint64_t seed) { seed_state = seed; }
std::uint64_t next_seed() { return next_bits(seed_state); }

Initializer::Initializer(const char* name) : Initializer(std::string(name)) {}

Initializer::Initializer(const std::string& name, const Json& settings)
    : config_(keras_object("keras.initializers", kind_named(name).class_name, settings)) {
  resolve(config_);
}

Initializer initializer_from(const Json& config) {
  Initializer initializer("zeros");
  Access::config(initializer) = config;
  return initializer;
}

Array initial_value(const Initializer& initializer, const Shape& shape, DType dtype) {
  check_shape("a weight", shape);
  if (skips_initializers) return zeros(shape, dtype);
  const auto [draw, seed] = resolve(Access::config(initializer));
  return draw(random::key(seed ? *seed : next_seed()), shape, dtype);
}

SkipInitializers::SkipInitializers() : outer_(std::exchange(skips_initializers, true)) {}
SkipInitializers::~SkipInitializers() { skips_initializers = outer_; }

}  // namespace tindra::nn
