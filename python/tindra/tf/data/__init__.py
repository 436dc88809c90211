"""`tf.data`."""

from tindra.tf._refusals import missing_from
from tindra.tf.data import experimental as experimental
from tindra.tf.data._base import Iterator as Iterator
from tindra.tf.data._base import Options as Options
from tindra.tf.data._dataset import Dataset as Dataset
from tindra.tf.data._elements import DatasetSpec as DatasetSpec
from tindra.tf.data._streams import AUTOTUNE as AUTOTUNE
from tindra.tf.data._streams import INFINITE as INFINITE_CARDINALITY
from tindra.tf.data._streams import UNKNOWN as UNKNOWN_CARDINALITY
from tindra.tf.data._text import FixedLengthRecordDataset as FixedLengthRecordDataset
from tindra.tf.data._text import TextLineDataset as TextLineDataset

__all__ = ["INFINITE_CARDINALITY", "UNKNOWN_CARDINALITY"]
__getattr__ = missing_from("data")
