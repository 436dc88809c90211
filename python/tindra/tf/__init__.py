"""TensorFlow's Python API on Tindra. Each part loads at its first use.

docs/reference/tensorflow.md says what is served, and what differs.
"""

import importlib as _importlib
import os as _os
import sys as _sys
from typing import Any as _Any

from tindra.tf import _additions, _refusals

# The release of TensorFlow whose behaviour is followed.
__version__ = "2.22.0"
newaxis = None

_NAMESPACES = """
    audio autograph bitwise compat config data debugging distribute dtypes errors image io keras
    linalg lite lookup math nest nn ragged random signal strings summary sysconfig test train
    version
"""
_NAMES = {
    "dtypes": """
        DType as_dtype bfloat16 bool cast complex complex64 complex128 double float16 float32
        float64 half int8 int16 int32 int64 saturate_cast string uint8 uint16 uint32 uint64
    """,
    "_shapes": "TensorShape",
    "_specs": "TensorSpec",
    "_tensors": "RaggedTensor SparseTensor Tensor convert_to_tensor is_tensor",
    "_variables": "IndexedSlices Module Variable VariableAggregation VariableSynchronization",
    "_creation": """
        constant constant_initializer eye fill linspace meshgrid one_hot ones ones_initializer
        ones_like random_normal_initializer random_uniform_initializer range sequence_mask zeros
        zeros_initializer zeros_like
    """,
    "_manipulation": """
        bitcast broadcast_dynamic_shape broadcast_static_shape broadcast_to concat ensure_shape
        expand_dims get_static_value identity identity_n is_symbolic_tensor pad parallel_stack rank
        repeat reshape reverse reverse_sequence roll shape shape_n size split squeeze stack tile
        transpose unstack
    """,
    "_blocks": """
        batch_to_space extract_volume_patches required_space_to_batch_paddings space_to_batch
        space_to_batch_nd
    """,
    "_indexing": """
        argsort boolean_mask dynamic_partition dynamic_stitch gather gather_nd histogram_fixed_width
        histogram_fixed_width_bins scatter_nd searchsorted slice sort strided_slice
        tensor_scatter_nd_add tensor_scatter_nd_max tensor_scatter_nd_min tensor_scatter_nd_sub
        tensor_scatter_nd_update unique unique_with_counts unravel_index where
    """,
    "_clipping": "clip_by_global_norm clip_by_norm clip_by_value",
    "_tape": """
        GradientTape UnconnectedGradients custom_gradient grad_pass_through recompute_grad
        stop_gradient
    """,
    "_function": "function inside_function",
    "_control_flow": "case cond foldl foldr map_fn scan switch_case vectorized_map while_loop",
    "_tensor_array": "TensorArray",
    "_host": "numpy_function print py_func py_function timestamp",
    "_scopes": """
        control_dependencies device enable_v2_behavior executing_eagerly get_logger group init_scope
        name_scope no_op
    """,
    "math": """
        abs acos acosh add add_n argmax argmin asin asinh atan atan2 atanh cos cosh cumsum divide
        equal exp floor greater greater_equal less less_equal logical_and logical_not logical_or
        maximum minimum multiply negative not_equal pow realdiv reduce_all reduce_any
        reduce_logsumexp reduce_max reduce_mean reduce_min reduce_prod reduce_sum round scalar_mul
        sigmoid sign sin sinh sqrt square subtract tan tanh truediv truncatediv truncatemod
    """,
    "linalg": "eig eigvals einsum matmul norm tensordot",
    "debugging": "Assert assert_equal assert_greater assert_less assert_rank",
    "strings": "as_string",
    "keras": "initializers losses metrics optimizers",
}
_HOMES = {name: home for home, names in _NAMES.items() for name in names.split()}
__all__ = ["newaxis", *_NAMESPACES.split(), *_HOMES]  # noqa: PLE0604


def __getattr__(name: str) -> _Any:
    if name not in __all__:
        raise AttributeError(_refusals.reason(name))
    module = _importlib.import_module(f"tindra.tf.{_HOMES.get(name, name)}")
    value = globals()[name] = getattr(module, name) if name in _HOMES else module
    return value


def __dir__() -> list[str]:
    return __all__


_additions.install()
if "keras" not in _sys.modules:
    _os.environ.setdefault("KERAS_BACKEND", "tindra")
