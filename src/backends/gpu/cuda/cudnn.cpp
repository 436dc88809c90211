#include "backends/gpu/cuda/cudnn.h"

#include <algorithm>
#include <deque>

#include "backends/gpu/process_guard.h"
#include "core/text.h"
#include "core/vectors.h"
#include "ir/convolution.h"

namespace tindra::gpu::cuda {
namespace {

using ir::ConvolutionAxis;
using ir::Convolved;

TINDRA_CUDNN_CONSTANTS(TINDRA_CONSTANT)

constexpr std::size_t kMostPlans = 1024;
constexpr int kMostSuggestions = 32;

// The names of an operation and of its attributes, for each array that it may give.
struct OperationNames {
  int descriptor, alpha, beta, convolution;
  std::array<int, 3> arrays;  // In the order of Convolved.
};

constexpr std::array<OperationNames, 3> kOperations{{
    {CUDNN_BACKEND_OPERATION_CONVOLUTION_FORWARD_DESCRIPTOR,
     CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_ALPHA,
     CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_BETA,
     CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_CONV_DESC,
     {CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_Y, CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_X,
      CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_W}},
    {CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_DATA_DESCRIPTOR,
     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_ALPHA,
     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_BETA,
     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_CONV_DESC,
     {CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_DY, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_DX,
      CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_W}},
    {CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_FILTER_DESCRIPTOR,
     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_ALPHA,
     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_BETA,
     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_CONV_DESC,
     {CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_DY, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_X,
      CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_DW}},
}};

int cudnn_type(DType dtype) {
  switch (dtype) {
    case DType::Float16: return CUDNN_DATA_HALF;
    case DType::BFloat16: return CUDNN_DATA_BFLOAT16;
    case DType::Float32: return CUDNN_DATA_FLOAT;
    default: return CUDNN_DATA_DOUBLE;
  }
}

// Its kernels for two spatial axes are many more than those for three.
int absent_axes(const ir::Convolution& form) {
  const ConvolutionAxis& a = form.axes[0];
  return a.space == 1 && a.places == 1 && a.taps == 1 && a.padding == 0;
}

}  // namespace

class Cudnn::Descriptor {
 public:
  Descriptor(const Cudnn& library, int kind) : dnn_(library) {
    dnn_.check(dnn_.cudnnBackendCreateDescriptor(kind, &handle_), "describe a convolution");
  }
  ~Descriptor() {
    if (drivers_are_usable()) dnn_.cudnnBackendDestroyDescriptor(handle_);
  }
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;

  [[nodiscard]] Handle handle() const { return handle_; }

  template <class T>
  Descriptor& set(int name, int type, const std::vector<T>& values) {
    dnn_.check(
        dnn_.cudnnBackendSetAttribute(handle_, name, type, std::ssize(values), values.data()),
        "describe a convolution");
    return *this;
  }
  template <class T>
  Descriptor& set(int name, int type, T value) {
    return set(name, type, std::vector{value});
  }
  Descriptor& set(int name, const Shape& values) { return set(name, CUDNN_TYPE_INT64, values); }
  Descriptor& set(int name, const Descriptor& other) {
    return set(name, CUDNN_TYPE_BACKEND_DESCRIPTOR, other.handle_);
  }

  // False if the library does not support what it describes.
  bool finish() { return dnn_.cudnnBackendFinalize(handle_) == CUDNN_STATUS_SUCCESS; }

  // As many of `values` as there are. Descriptors among them are filled in.
  template <class T>
  std::vector<T> get(int name, int type, std::vector<T> values) const {
    std::int64_t count = 0;
    dnn_.check(dnn_.cudnnBackendGetAttribute(handle_, name, type, std::ssize(values), &count,
                                             values.data()),
               "plan a convolution");
    values.resize(std::min(count, std::ssize(values)));
    return values;
  }

 private:
  const Cudnn& dnn_;
  Handle handle_ = nullptr;
};

class Cudnn::Plan final : public VendorPlan {
 public:
  Plan(const Cudnn& library, const ir::Convolution& form) : dnn_(library), form_(form) {}

  // Whether it found a method.
  bool search() {
    const Descriptor* graph = describe();
    return graph && (search(*graph, CUDNN_HEUR_MODE_A) || search(*graph, CUDNN_HEUR_MODE_FALLBACK));
  }

  [[nodiscard]] std::int64_t workspace_bytes() const override { return workspace_bytes_; }

  void launch(backend::Buffers operands, backend::Address result,
              backend::Address workspace) override {
    std::vector<void*> arrays{operands[0].pointer(), operands[1].pointer()};
    arrays.insert(arrays.begin() + static_cast<int>(form_.gives), result.pointer());
    Descriptor pack(dnn_, CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR);
    pack.set(CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS, {1, 2, 3})
        .set(CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS, CUDNN_TYPE_VOID_PTR, arrays)
        .set<void*>(CUDNN_ATTR_VARIANT_PACK_WORKSPACE, CUDNN_TYPE_VOID_PTR, workspace.pointer())
        .finish();
    dnn_.check(dnn_.cudnnSetStream(dnn_.handle_, dnn_.stream_.enter()), "convolve");
    dnn_.check(dnn_.cudnnBackendExecute(dnn_.handle_, plan_->handle(), pack.handle()), "convolve");
  }

 private:
  Descriptor& add(int kind) { return descriptors_.emplace_back(dnn_, kind); }

  // The library names channels before space, wherever they lie.
  Descriptor& describe(Convolved which) {
    Shape shape = form_.type_of(which).shape;
    shape.erase(shape.begin() + 1, shape.begin() + 1 + absent_axes(form_));
    Shape strides = row_major_strides(shape);
    for (Shape* each : {&shape, &strides})
      std::rotate(each->begin() + 1, each->end() - 1, each->end());
    return add(CUDNN_BACKEND_TENSOR_DESCRIPTOR)
        .set(CUDNN_ATTR_TENSOR_DATA_TYPE, CUDNN_TYPE_DATA_TYPE, cudnn_type(form_.dtype))
        .set(CUDNN_ATTR_TENSOR_DIMENSIONS, shape)
        .set(CUDNN_ATTR_TENSOR_STRIDES, strides)
        .set(CUDNN_ATTR_TENSOR_UNIQUE_ID, {1 + static_cast<int>(which)})
        .set(CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT, {16});
  }

  // The graph of the one operation, or null.
  const Descriptor* describe() {
    const auto extents = [&](std::int64_t ConvolutionAxis::*which) {
      return part(form_.extents(which), absent_axes(form_));
    };
    const Shape padding = extents(&ConvolutionAxis::padding);
    const bool is_double = form_.dtype == DType::Float64;
    Descriptor& convolution =
        add(CUDNN_BACKEND_CONVOLUTION_DESCRIPTOR)
            .set(CUDNN_ATTR_CONVOLUTION_COMP_TYPE, CUDNN_TYPE_DATA_TYPE,
                 is_double ? CUDNN_DATA_DOUBLE : CUDNN_DATA_FLOAT)
            .set(CUDNN_ATTR_CONVOLUTION_CONV_MODE, CUDNN_TYPE_CONVOLUTION_MODE,
                 CUDNN_CROSS_CORRELATION)
            .set(CUDNN_ATTR_CONVOLUTION_SPATIAL_DIMS, {std::ssize(padding)})
            .set(CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS, padding)
            .set(CUDNN_ATTR_CONVOLUTION_POST_PADDINGS, padding)
            .set(CUDNN_ATTR_CONVOLUTION_DILATIONS, extents(&ConvolutionAxis::dilation))
            .set(CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES, extents(&ConvolutionAxis::stride));
    if (!convolution.finish()) return nullptr;

    const OperationNames& names = kOperations.at(static_cast<int>(form_.gives));
    Descriptor& operation = add(names.descriptor).set(names.convolution, convolution);
    for (const Convolved which : {Convolved::Output, Convolved::Input, Convolved::Filter}) {
      Descriptor& array = describe(which);
      if (!array.finish()) return nullptr;
      operation.set(names.arrays.at(static_cast<int>(which)), array);
    }
    if (is_double) {
      operation.set(names.alpha, CUDNN_TYPE_DOUBLE, 1.0).set(names.beta, CUDNN_TYPE_DOUBLE, 0.0);
    } else {
      operation.set(names.alpha, CUDNN_TYPE_FLOAT, 1.0F).set(names.beta, CUDNN_TYPE_FLOAT, 0.0F);
    }
    if (!operation.finish()) return nullptr;
    Descriptor& graph = add(CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR)
                            .set(CUDNN_ATTR_OPERATIONGRAPH_OPS, operation)
                            .set(CUDNN_ATTR_OPERATIONGRAPH_HANDLE, CUDNN_TYPE_HANDLE, dnn_.handle_);
    return graph.finish() ? &graph : nullptr;
  }

  [[nodiscard]] bool keeps_promises(const Descriptor& suggestion) const {
    const Descriptor engine(dnn_, CUDNN_BACKEND_ENGINE_DESCRIPTOR);
    suggestion.get(CUDNN_ATTR_ENGINECFG_ENGINE, CUDNN_TYPE_BACKEND_DESCRIPTOR,
                   std::vector{engine.handle()});
    std::vector refused{CUDNN_NUMERICAL_NOTE_NONDETERMINISTIC, CUDNN_NUMERICAL_NOTE_FFT,
                        CUDNN_NUMERICAL_NOTE_REDUCED_PRECISION_REDUCTION,
                        CUDNN_NUMERICAL_NOTE_WINOGRAD};
    if (form_.dtype == DType::Float32 && !dnn_.uses_tf32_)
      extend(refused, {CUDNN_NUMERICAL_NOTE_TENSOR_CORE, CUDNN_NUMERICAL_NOTE_DOWN_CONVERT_INPUTS});
    const std::vector<int> room(32);
    const auto notes =
        engine.get(CUDNN_ATTR_ENGINE_NUMERICAL_NOTE, CUDNN_TYPE_NUMERICAL_NOTE, room);
    // One that compiles its kernel would do so at every start.
    const auto habits = engine.get(CUDNN_ATTR_ENGINE_BEHAVIOR_NOTE, CUDNN_TYPE_BEHAVIOR_NOTE, room);
    return std::ranges::find_first_of(notes, refused) == notes.end() &&
           std::ranges::count(habits, CUDNN_BEHAVIOR_NOTE_RUNTIME_COMPILATION) == 0;
  }

  bool search(const Descriptor& graph, int mode) {
    Descriptor& heuristics = add(CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR)
                                 .set(CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH, graph)
                                 .set(CUDNN_ATTR_ENGINEHEUR_MODE, CUDNN_TYPE_HEUR_MODE, mode);
    if (!heuristics.finish()) return false;
    const std::size_t first = descriptors_.size();
    std::vector<Handle> handles(kMostSuggestions);
    for (Handle& handle : handles) handle = add(CUDNN_BACKEND_ENGINECFG_DESCRIPTOR).handle();
    const std::size_t count =
        heuristics.get(CUDNN_ATTR_ENGINEHEUR_RESULTS, CUDNN_TYPE_BACKEND_DESCRIPTOR, handles)
            .size();
    std::int64_t room = 64 << 20;
    for (const Convolved which : {Convolved::Output, Convolved::Input, Convolved::Filter})
      room += 2 * form_.type_of(which).bytes();
    for (std::size_t i = first; i < first + count; ++i) {
      if (!keeps_promises(descriptors_[i])) continue;
      plan_ = &add(CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR)
                   .set(CUDNN_ATTR_EXECUTION_PLAN_HANDLE, CUDNN_TYPE_HANDLE, dnn_.handle_)
                   .set(CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG, descriptors_[i]);
      if (!plan_->finish()) continue;
      workspace_bytes_ =
          plan_->get(CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE, CUDNN_TYPE_INT64, Shape(1)).at(0);
      if (workspace_bytes_ <= room) return true;
    }
    return false;
  }

  const Cudnn& dnn_;
  ir::Convolution form_;
  std::deque<Descriptor> descriptors_;
  Descriptor* plan_ = nullptr;
  std::int64_t workspace_bytes_ = 0;
};

Cudnn::Cudnn(const streams::Stream& stream, Target target, bool uses_tf32)
    : library(toolkit_paths("libcudnn.so.9"),
              "libcudnn.so.9 cannot be loaded; install it with `pip install 'tindra[cuda]'`"),
      stream_(stream),
      uses_tf32_(uses_tf32) {
  // Release 9.11 dropped the cards before Turing.
  if (target.architecture < 75 && version() >= 91100) {
    fail<DeviceError>(
        "cuDNN has dropped this card, which `pip install 'nvidia-cudnn-cu12<9.11'` has");
  }
  stream_.enter();
  check(cudnnCreate(&handle_), "start");
  note_driver_started();
}

Cudnn::~Cudnn() {
  const bool is_usable = stream_.try_enter();
  plans_.clear();
  if (is_usable) cudnnDestroy(handle_);
}

void Cudnn::check(int status, std::string_view action) const {
  if (status != CUDNN_STATUS_SUCCESS)
    fail<DeviceError>("cuDNN failed to ", action, ": ", cudnnGetErrorString(status));
}

std::shared_ptr<VendorPlan> Cudnn::plan(const ir::Convolution& form) {
  Shape key{static_cast<int>(form.gives),
            static_cast<int>(form.dtype),
            form.batch,
            form.channels,
            form.filters,
            form.groups};
  for (const ConvolutionAxis& a : form.axes)
    extend(key, {a.space, a.places, a.taps, a.stride, a.dilation, a.padding});
  if (const auto found = plans_.find(key); found != plans_.end()) return found->second;
  stream_.enter();
  if (plans_.size() >= kMostPlans) plans_.clear();
  auto plan = std::make_shared<Plan>(*this, form);
  return plans_[key] = plan->search() ? std::move(plan) : nullptr;
}

}  // namespace tindra::gpu::cuda
