"""`tf.errors`. Tindra raises Python's own exceptions, so most of these are names for those."""

from tindra.tf._refusals import missing_from

__getattr__ = missing_from("errors")

AlreadyExistsError = FileExistsError
DataLossError = ValueError
FailedPreconditionError = InternalError = UnknownError = RuntimeError
InvalidArgumentError = ValueError
NotFoundError = FileNotFoundError
OpError = Exception
PermissionDeniedError = PermissionError
ResourceExhaustedError = MemoryError
UnimplementedError = NotImplementedError


class OutOfRangeError(Exception):
    """An iterator has no more elements."""
