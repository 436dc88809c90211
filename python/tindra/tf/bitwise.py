"""`tf.bitwise`."""

import tindra
from tindra.tf._refusals import missing_from
from tindra.tf._tensors import binary, unary

__getattr__ = missing_from("bitwise")

bitwise_and = binary(tindra.bitwise_and)
bitwise_or = binary(tindra.bitwise_or)
bitwise_xor = binary(tindra.bitwise_xor)
invert = unary(tindra.bitwise_invert)
left_shift = binary(tindra.bitwise_left_shift)
right_shift = binary(tindra.bitwise_right_shift)
