"""`tfp.bijectors`, on `tindra.bijectors`."""

from tindra.tfp._refusals import missing_from
from tindra.tfp.bijectors._base import Bijector, Chain, Inline, Invert
from tindra.tfp.bijectors._joint import JointMap
from tindra.tfp.bijectors._matrices import (
    CholeskyOuterProduct,
    CorrelationCholesky,
    FillScaleTriL,
    FillTriangular,
    TransformDiagonal,
)
from tindra.tfp.bijectors._scalars import (
    Exp,
    Expm1,
    Identity,
    Log,
    Log1p,
    NormalCDF,
    Power,
    Reciprocal,
    Scale,
    Shift,
    Sigmoid,
    Softplus,
    Square,
    Tanh,
)
from tindra.tfp.bijectors._vectors import (
    Ascending,
    Blockwise,
    Cumsum,
    Reshape,
    ScaleMatvecDiag,
    ScaleMatvecTriL,
    SoftmaxCentered,
)

# fmt: off
__all__ = [
    "Ascending", "Bijector", "Blockwise", "Chain", "CholeskyOuterProduct", "CorrelationCholesky",
    "Cumsum", "Exp", "Expm1", "FillScaleTriL", "FillTriangular", "Identity", "Inline", "Invert",
    "JointMap", "Log", "Log1p", "NormalCDF", "Power", "Reciprocal", "Reshape", "Scale",
    "ScaleMatvecDiag", "ScaleMatvecTriL", "Shift", "Sigmoid", "SoftmaxCentered", "Softplus",
    "Square", "Tanh", "TransformDiagonal",
]
# fmt: on
__getattr__ = missing_from("bijectors")
