"""`tfp.mcmc`. Its kernels only describe a run, which `tindra.mcmc` makes."""

from tindra.tfp._refusals import missing_from
from tindra.tfp.mcmc._chain import CheckpointableStatesAndTrace as CheckpointableStatesAndTrace
from tindra.tfp.mcmc._chain import StatesAndTrace as StatesAndTrace
from tindra.tfp.mcmc._chain import sample_chain as sample_chain
from tindra.tfp.mcmc._diagnostics import effective_sample_size as effective_sample_size
from tindra.tfp.mcmc._diagnostics import potential_scale_reduction as potential_scale_reduction
from tindra.tfp.mcmc._kernels import HamiltonianMonteCarlo as HamiltonianMonteCarlo
from tindra.tfp.mcmc._kernels import NoUTurnSampler as NoUTurnSampler
from tindra.tfp.mcmc._kernels import RandomWalkMetropolis as RandomWalkMetropolis
from tindra.tfp.mcmc._kernels import random_walk_normal_fn as random_walk_normal_fn
from tindra.tfp.mcmc._wrappers import (
    DualAveragingStepSizeAdaptation as DualAveragingStepSizeAdaptation,
)
from tindra.tfp.mcmc._wrappers import SimpleStepSizeAdaptation as SimpleStepSizeAdaptation
from tindra.tfp.mcmc._wrappers import TransformedTransitionKernel as TransformedTransitionKernel

__getattr__ = missing_from("mcmc")
