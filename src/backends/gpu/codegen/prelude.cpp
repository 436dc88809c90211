#include "backends/gpu/codegen/prelude.h"

#include "backends/gpu/codegen/prelude/arithmetic.cuh.h"
#include "backends/gpu/codegen/prelude/common.cuh.h"
#include "backends/gpu/codegen/prelude/cuda.cuh.h"
#include "backends/gpu/codegen/prelude/cuda_and_hip.cuh.h"
#include "backends/gpu/codegen/prelude/hip.cuh.h"
#include "backends/gpu/codegen/prelude/opencl.cl.h"
#include "backends/gpu/codegen/text_template.h"
#include "core/dtype_traits.h"
#include "core/text.h"

namespace tindra::gpu {
namespace {

std::string own_text(Language language, bool has_float64) {
  if (language == Language::OpenCl)
    return cat(opencl_cl::kText, has_float64 ? opencl_cl::kFloat64 : "");
  return cat(cuda_and_hip_cuh::kText,
             language == Language::Cuda ? cuda_cuh::kText : hip_cuh::kText);
}

}  // namespace

std::string prelude(Language language, bool has_float64, bool has_fma) {
  std::string text = cat(own_text(language, has_float64), common_cuh::kText);
  for (const DTypeTraits& type : kDTypes) {
    const DType dtype = type.dtype;
    if (!type.is_native() || dtype == DType::Bool || (dtype == DType::Float64 && !has_float64))
      continue;
    const bool is_wide = itemsize(dtype) == 8;
    text += fill_in(is_floating(dtype) ? arithmetic_cuh::kFloat : arithmetic_cuh::kInteger,
                    {{"T", type_name(dtype)},
                     {"W", is_wide ? "u64" : "u32"},
                     {"S", is_unsigned(dtype) ? 0 : 1},
                     {"pi", is_wide ? "3.141592653589793" : "3.141592653589793f"}});
  }
  // Only the functions above need its single rounding.
  return has_fma ? text : cat(text, "\n#undef fma\n#define fma(a, b, c) ((a) * (b) + (c))\n");
}

}  // namespace tindra::gpu
