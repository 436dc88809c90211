"""`tfp.experimental.distributions`."""

from tindra.tfp._refusals import missing_from
from tindra.tfp.distributions._pinned import JointDistributionPinned as JointDistributionPinned

__getattr__ = missing_from("experimental.distributions")
