#include "backends/gpu/cuda/cusolver.h"

#include <numeric>

#include "backends/gpu/cuda/cublas.h"
#include "backends/gpu/vendor_factorisations.h"
#include "core/interrupts.h"
#include "core/text.h"

namespace tindra::gpu::cuda {
namespace {

TINDRA_CUSOLVER_CONSTANTS(TINDRA_CONSTANT)

void check_routine(int status, std::string_view action) {
  if (status == CUSOLVER_STATUS_ALLOC_FAILED)
    fail<MemoryError>("cuSOLVER has too little memory to ", action);
  if (status != CUSOLVER_STATUS_SUCCESS)
    fail<DeviceError>("cuSOLVER failed to ", action, ": status ", status);
}

}  // namespace

class Cusolver::Routine final : public backend::Kernel {
 public:
  Routine(const Cusolver& solver, const backend::Task& task)
      : s_(solver),
        task_(task),
        form_(task.node->as<Factorisation>()),
        x_(task.node->inputs[0]->type),
        m_(x_.shape[2]),
        n_(x_.shape[1]),
        type_(cuda_type(x_.dtype)) {
    waits = true;
    s_.stream_.enter();
    size_workspace();
    // The workspace, the pivots or the reflections' factors, and the results that nothing uses.
    pivots_ = round_up(static_cast<int64_t>(device_bytes_), 256);
    scratch_bytes = pivots_ + round_up(8 * n_, 256);
    for (std::size_t i = 0; i < task.results.size(); ++i) {
      unused_.push_back(scratch_bytes);
      if (task.results[i] == backend::kNone) scratch_bytes += round_up(bytes_of(i), 256);
    }
  }

  void launch(backend::Buffers buffers, backend::Address scratch) override {
    check_routine(s_.cusolverDnSetStream(s_.handle_, s_.stream_.enter()), "take a stream");
    std::vector<backend::Address> out(task_.results.size());
    for (int64_t matrix = 0; matrix < x_.shape[0]; ++matrix) {
      check_for_interrupt();
      for (std::size_t i = 0; i < out.size(); ++i) {
        out[i] = task_.results[i] == backend::kNone
                     ? scratch + unused_[i]
                     : buffers[task_.results[i]] + matrix * bytes_of(i);
      }
      s_.stream_.copy(out[0], buffers[task_.operands[0].buffer] + matrix * bytes_of(0),
                      bytes_of(0));
      check_routine(call(out, scratch), cat("compute the ", ir::op_name(form_.op), " of ", x_));
      // The routines use the host's workspace until they end.
      s_.stream_.synchronize();
    }
  }

 private:
  using Any = SharedLibrary::Address;

  int by_type(auto for_float32, auto for_float64, auto... arguments) const {
    return x_.dtype == DType::Float32 ? for_float32(arguments...) : for_float64(arguments...);
  }

  // For one matrix.
  [[nodiscard]] int64_t bytes_of(std::size_t result) const {
    return task_.node->results[result].bytes() / x_.shape[0];
  }

  void size_workspace() {
    Handle h = s_.handle_;
    const int t = type_;
    std::size_t *device = &device_bytes_, on_host = 0, *host = &on_host;
    int status = 0;
    switch (form_.op) {
      case ir::Op::Cholesky:
        status = s_.cusolverDnXpotrf_bufferSize(h, nullptr, CUBLAS_FILL_MODE_LOWER, n_, t, nullptr,
                                                n_, t, device, host);
        break;
      case ir::Op::Lu:
        status =
            s_.cusolverDnXgetrf_bufferSize(h, nullptr, m_, n_, t, nullptr, m_, t, device, host);
        break;
      case ir::Op::Qr:
        status = s_.cusolverDnXgeqrf_bufferSize(h, nullptr, m_, n_, t, nullptr, m_, t, nullptr, t,
                                                device, host);
        check_routine(status, "size its workspace");
        status = by_type(s_.cusolverDnSorgqr_bufferSize, s_.cusolverDnDorgqr_bufferSize, h, rows(),
                         width(), reflections(), nullptr, rows(), nullptr, &q_elements_);
        device_bytes_ = std::max(device_bytes_, q_elements_ * itemsize(x_.dtype));
        break;
      case ir::Op::Eigh:
        status = s_.cusolverDnXsyevd_bufferSize(h, nullptr, CUSOLVER_EIG_MODE_VECTOR,
                                                CUBLAS_FILL_MODE_UPPER, n_, t, nullptr, n_, t,
                                                nullptr, t, device, host);
        break;
      default:
        status = form_.is_polar
                     ? s_.cusolverDnXgesvdp_bufferSize(h, nullptr, CUSOLVER_EIG_MODE_VECTOR, 1, m_,
                                                       n_, t, nullptr, m_, t, nullptr, t, nullptr,
                                                       m_, t, nullptr, n_, t, device, host)
                     : s_.cusolverDnXgesvd_bufferSize(h, nullptr, 'S', 'S', m_, n_, t, nullptr, m_,
                                                      t, nullptr, t, nullptr, m_, t, nullptr, n_, t,
                                                      device, host);
    }
    check_routine(status, "size its workspace");
    host_.resize(on_host);
  }

  int call(const std::vector<backend::Address>& out, backend::Address scratch) {
    Handle h = s_.handle_;
    const int t = type_;
    void *a = out[0].pointer(), *work = scratch.pointer(), *pivots = (scratch + pivots_).pointer();
    int* info = reinterpret_cast<int*>(out.back().pointer());
    switch (form_.op) {
      case ir::Op::Cholesky:
        return s_.cusolverDnXpotrf(h, nullptr, CUBLAS_FILL_MODE_LOWER, n_, t, a, n_, t, work,
                                   device_bytes_, host_.data(), host_.size(), info);
      case ir::Op::Lu: {
        const int status = s_.cusolverDnXgetrf(h, nullptr, m_, n_, t, a, m_, Any{pivots}, t, work,
                                               device_bytes_, host_.data(), host_.size(), info);
        if (status == CUSOLVER_STATUS_SUCCESS) give_order(scratch + pivots_, out[1], out[2]);
        return status;
      }
      case ir::Op::Qr: {
        const int status = s_.cusolverDnXgeqrf(h, nullptr, m_, n_, t, a, m_, t, pivots, t, work,
                                               device_bytes_, host_.data(), host_.size(), info);
        if (status != CUSOLVER_STATUS_SUCCESS) return status;
        s_.stream_.copy(out[1], out[0], ir::Type{x_.dtype, {reflections(), m_}}.bytes());
        return by_type(s_.cusolverDnSorgqr, s_.cusolverDnDorgqr, h, rows(), width(), reflections(),
                       Any{out[1].pointer()}, rows(), Any{pivots}, Any{work}, q_elements_, info);
      }
      case ir::Op::Eigh:
        return s_.cusolverDnXsyevd(h, nullptr, CUSOLVER_EIG_MODE_VECTOR, CUBLAS_FILL_MODE_UPPER, n_,
                                   t, a, n_, t, out[1].pointer(), t, work, device_bytes_,
                                   host_.data(), host_.size(), info);
      default:
        if (!form_.is_polar)
          return s_.cusolverDnXgesvd(h, nullptr, 'S', 'S', m_, n_, t, a, m_, t, out[2].pointer(), t,
                                     out[1].pointer(), m_, t, out[3].pointer(), n_, t, work,
                                     device_bytes_, host_.data(), host_.size(), info);
        return s_.cusolverDnXgesvdp(h, nullptr, CUSOLVER_EIG_MODE_VECTOR, 1, m_, n_, t, a, m_, t,
                                    out[2].pointer(), t, out[1].pointer(), m_, t, out[3].pointer(),
                                    n_, t, work, device_bytes_, host_.data(), host_.size(), info,
                                    &perturbation_);
    }
  }

  // LAPACK's pivots are swaps, to be made one after another, and count from 1.
  void give_order(backend::Address pivots, backend::Address to_order, backend::Address to_sign) {
    std::vector<int64_t> swaps(n_), order(m_);
    s_.stream_.download(swaps.data(), pivots, 8 * n_);
    std::iota(order.begin(), order.end(), 0);
    double sign = 1;
    for (int64_t row = 0; row < n_; ++row) {
      // Among NaNs, a search for the greatest may find none.
      const int64_t other = std::clamp(swaps[row] - 1, row, m_ - 1);
      std::swap(order[row], order[other]);
      if (other != row) sign = -sign;
    }
    s_.stream_.upload(to_order, order.data(), 8 * m_);
    const auto narrow = static_cast<float>(sign);
    if (x_.dtype == DType::Float32) return s_.stream_.upload(to_sign, &narrow, sizeof narrow);
    s_.stream_.upload(to_sign, &sign, sizeof sign);
  }

  [[nodiscard]] int rows() const { return static_cast<int>(m_); }
  [[nodiscard]] int width() const { return static_cast<int>(form_.width); }
  [[nodiscard]] int reflections() const { return static_cast<int>(std::min(m_, n_)); }

  const Cusolver& s_;
  const backend::Task& task_;
  Factorisation form_;
  ir::Type x_;
  int64_t m_, n_;
  int type_;
  std::size_t device_bytes_ = 0;
  int q_elements_ = 0;  // Of the workspace that forms Q.
  std::vector<char> host_;
  int64_t pivots_ = 0;
  std::vector<int64_t> unused_;
  double perturbation_ = 0;
};

Cusolver::Cusolver(streams::Stream& stream, Target target)
    : library(load_toolkit_library("libcusolver.so.", target, -1)), stream_(stream) {
  stream.enter();
  check_routine(cusolverDnCreate(&handle_), "start");
}

Cusolver::~Cusolver() {
  if (stream_.try_enter()) cusolverDnDestroy(handle_);
}

int Cusolver::version() const {
  int number = 0;
  cusolverGetVersion(&number);
  return number;
}

std::unique_ptr<backend::Kernel> Cusolver::kernel(const backend::Task& task) const {
  return std::make_unique<Routine>(*this, task);
}

}  // namespace tindra::gpu::cuda
