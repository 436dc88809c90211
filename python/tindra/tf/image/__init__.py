"""`tf.image`. An image is (height, width, channels), and most functions take batches too."""

from tindra.tf._pictures import *  # noqa: F403
from tindra.tf._pictures import convert_image_dtype as convert_image_dtype
from tindra.tf._refusals import missing_from
from tindra.tf.image._boxes import *  # noqa: F403
from tindra.tf.image._colours import *  # noqa: F403
from tindra.tf.image._geometry import *  # noqa: F403
from tindra.tf.image._measures import *  # noqa: F403
from tindra.tf.image._random import *  # noqa: F403

__getattr__ = missing_from("image")
