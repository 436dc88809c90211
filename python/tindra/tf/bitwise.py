"""`tf.bitwise`."""

import tindra
from tindra.tf._documenting import documented, name_functions
from tindra.tf._refusals import missing_from
from tindra.tf._tensors import binary, unary

__getattr__ = missing_from("bitwise")

bitwise_and = documented(binary(tindra.bitwise_and), "The bits that are set in both `x` and `y`.")
bitwise_or = documented(binary(tindra.bitwise_or), "The bits that are set in `x` or `y`.")
bitwise_xor = documented(binary(tindra.bitwise_xor), "The bits that differ between `x` and `y`.")
invert = documented(unary(tindra.bitwise_invert), "Flips every bit of `x`.")
left_shift = documented(binary(tindra.bitwise_left_shift), "Shifts `x` left by `y` bits.")
right_shift = documented(binary(tindra.bitwise_right_shift), "Shifts `x` right by `y` bits.")


name_functions(globals())
