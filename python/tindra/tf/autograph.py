"""`tf.autograph`."""

from collections.abc import Callable
from types import SimpleNamespace

import malt

from tindra.tf._refusals import missing_from, unsupported

__getattr__: Callable[[str], object] = missing_from("autograph")

experimental = SimpleNamespace(do_not_convert=malt.experimental.do_not_convert)
to_code = malt.to_code


def set_verbosity(level: int, alsologtostdout: bool = False) -> None:
    """Nothing is logged here, so a `level` above 0 is refused, and `alsologtostdout` has
    no effect.
    """
    unsupported("autograph.set_verbosity", level=level or None)
