// tindra.bijectors.
#include "tindra/bijectors.h"

#include "probability.h"
#include "tindra/ops.h"

namespace tindra::python {
namespace {

using bijectors::Bijector;

std::size_t to_rank(Name name, nb::handle object) {
  const auto rank = Argument{name, object}.as<int64_t>();
  if (rank < 0) fail(name, ": received a rank of ", rank, ", expected at least 0");
  return rank;
}

// From a subclass's methods, and what it declared.
Bijector define_bijector(const AnyResult& owner,
                         const nb::typed<nb::dict, nb::str, AnyResult>& declared) {
  const std::string name = class_name_of(owner);
  Bijector::Definition d{
      .name = name + "()",
      .input_rank = to_rank(name, declared["input_rank"]),
      .output_rank = to_rank(name, declared["output_rank"]),
      .is_affine = Argument{name, declared["is_affine"]}.as<bool>(),
      .parameters = Argument{name, declared["parameters"]}.each<Operand>("a list of parameters"),
      .batch_shape = Argument{name, declared["batch_shape"]}.as<Shape>()};
  if (const auto up = Argument{name, declared["increases"]}.as<std::optional<Array>>())
    d.increases = [=] { return astype(*up, DType::Bool); };
  take_method(d.forward, owner, "_forward");
  take_method(d.inverse, owner, "_inverse");
  take_method(d.forward_log_det, owner, "_forward_log_det_jacobian");
  take_method(d.inverse_log_det, owner, "_inverse_log_det_jacobian");
  take_method(d.forward_shape, owner, "_forward_event_shape");
  take_method(d.inverse_shape, owner, "_inverse_event_shape");
  return Bijector(std::move(d));
}

void bind_bijector_class(nb::module_& m) {
  nb::class_<Bijector> type(m, "Bijector", nb::is_final());
  define_method(type, "forward", &Bijector::forward);
  define_method(type, "inverse", &Bijector::inverse);
  define_method(type, "forward_event_shape", &Bijector::forward_event_shape);
  define_method(type, "inverse_event_shape", &Bijector::inverse_event_shape);
  define_method(type, "increases", &Bijector::increases);
  define_method(type, "batch_shape", &Bijector::batch_shape);
  define_method(type, "describe", &Bijector::describe);
  type.def("input_rank", &Bijector::input_rank).def("output_rank", &Bijector::output_rank);
  const auto log_det = [&](const char* name, auto method) {
    type.def(
        name,
        [=](const Bijector& self, const Object<Operand>& x, const Object<int64_t>& rank) {
          return to_python(
              (self.*method)(Argument{name, x}.as<Operand>(),
                             rank.is_none() ? std::nullopt : std::optional(to_rank(name, rank))));
        },
        nb::arg().none(), nb::arg().none());
  };
  log_det("forward_log_det_jacobian", &Bijector::forward_log_det_jacobian);
  log_det("inverse_log_det_jacobian", &Bijector::inverse_log_det_jacobian);
}

}  // namespace

void bind_bijectors(nb::module_& m) {
  bind_bijector_class(m);
  nb::module_ maps = m.def_submodule("maps");
  maps.def("define", define_bijector);
  define_factory(maps, "identity", "Identity", bijectors::identity);
  define_factory(maps, "exp", "Exp", bijectors::exp);
  define_factory(maps, "softplus", "Softplus", bijectors::softplus);
  define_factory(maps, "sigmoid", "Sigmoid", bijectors::sigmoid);
  define_factory(maps, "interval", "Interval", bijectors::interval);
  define_factory(maps, "tanh", "Tanh", bijectors::tanh);
  define_factory(maps, "shift", "Shift", bijectors::shift);
  define_factory(maps, "scale", "Scale", bijectors::scale);
  define_factory(maps, "power", "Power", bijectors::power);
  define_factory(maps, "square", "Square", bijectors::square);
  define_factory(maps, "reciprocal", "Reciprocal", bijectors::reciprocal);
  define_factory(maps, "normal_cdf", "NormalCDF", bijectors::normal_cdf);
  define_factory(maps, "affine", "Affine", bijectors::affine);
  define_factory(maps, "cumulative_sum", "CumulativeSum", bijectors::cumulative_sum);
  define_factory(maps, "ordered", "Ordered", bijectors::ordered);
  define_factory(maps, "simplex", "Simplex", bijectors::simplex);
  define_factory(maps, "softmax_centered", "SoftmaxCentered", bijectors::softmax_centered);
  define_factory(maps, "sum_to_zero", "SumToZero", bijectors::sum_to_zero);
  define_factory(maps, "fill_triangular", "FillTriangular", bijectors::fill_triangular);
  define_factory(maps, "cov_cholesky", "CovCholesky", bijectors::cov_cholesky);
  define_factory(maps, "corr_cholesky", "CorrCholesky", bijectors::corr_cholesky);
  define_factory(maps, "cholesky_outer_product", "CholeskyOuterProduct",
                 bijectors::cholesky_outer_product);
  define_factory(maps, "reshape", "Reshape", bijectors::reshape);
  maps.def("invert", bijectors::invert);
  maps.def("chain", [](const nb::typed<nb::list, Bijector>& parts) {
    return bijectors::chain(each_of(parts));
  });
}

}  // namespace tindra::python
