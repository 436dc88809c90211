"""`tf.version`."""

from tindra.tf import __version__

VERSION = __version__
