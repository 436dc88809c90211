"""`tf.distribute`. A program sees one replica, whose batches Tindra's ranks divide among them."""

import enum
from collections.abc import Callable
from contextlib import AbstractContextManager
from types import SimpleNamespace
from typing import Any, NoReturn

import tindra
from tindra import Array, _core
from tindra.tf import nest
from tindra.tf._refusals import missing_from, unsupported
from tindra.tf._scopes import device
from tindra.tf._tensors import tensor
from tindra.tf.data import Dataset

__getattr__ = missing_from("distribute")


DistributedDataset = Dataset


class ReduceOp(enum.Enum):
    """How the replicas' values are combined."""

    SUM = "SUM"
    MEAN = "MEAN"


class Strategy:
    """A program sees one replica, and the ranks that `mpirun` started share its work."""

    num_replicas_in_sync = 1
    _device: Any = None

    def scope(self) -> AbstractContextManager[Any]:
        """A context manager for making the model, on the strategy's device if it names one."""
        return device(self._device)

    def run(self, fn: Callable[..., Any], args: Any = (), kwargs: Any = None) -> Any:
        """Calls `fn` with `args` and `kwargs`. In a `tf.function`, the ranks divide their batch."""

        def divided(x: Any) -> Any:
            is_batch = isinstance(x, Array) and x.ndim and _core.is_tracing()
            return tindra.distributed.split(x) if is_batch else x

        args, kwargs = nest.map_structure(divided, (args, kwargs or {}))
        with self.scope():
            return fn(*args, **kwargs)

    def reduce(self, reduce_op: Any, value: Any, axis: int | None) -> Any:
        """The one replica's `value`, reduced by `reduce_op` along `axis` if that is given."""
        kind = ReduceOp(reduce_op.upper() if isinstance(reduce_op, str) else reduce_op)
        f: Any = tindra.sum if kind is ReduceOp.SUM else tindra.mean
        return (
            value if axis is None else nest.map_structure(lambda x: f(tensor(x), axis=axis), value)
        )

    def gather(self, value: Any, axis: int) -> Any:
        """`value` itself, whatever the `axis`, as there is one replica."""
        return value

    def experimental_local_results(self, value: Any) -> tuple[Any]:
        """A tuple of the one replica's `value`."""
        return (value,)

    def experimental_distribute_dataset(self, dataset: Any) -> Any:
        """`dataset` itself. The ranks divide each batch when it is used."""
        return dataset

    def distribute_datasets_from_function(self, dataset_fn: Callable[[Any], Any]) -> Any:
        """What `dataset_fn` makes for the one input pipeline."""
        return dataset_fn(InputContext())


class InputContext:
    """It describes the one input pipeline."""

    input_pipeline_id = 0
    num_input_pipelines = num_replicas_in_sync = 1

    def get_per_replica_batch_size(self, global_batch_size: int) -> int:
        """`global_batch_size`, as there is one replica."""
        return global_batch_size


class MirroredStrategy(Strategy):
    """Several `devices` need a rank each, under `mpirun`. `cross_device_ops` is refused."""

    def __init__(self, devices: Any = None, cross_device_ops: Any = None) -> None:
        unsupported("distribute.MirroredStrategy", cross_device_ops=cross_device_ops)
        if devices and len(devices) > 1 and len(devices) != tindra.distributed.size():
            raise ValueError(
                f"MirroredStrategy: received {len(devices)} devices, but a process has one. Start "
                "a rank for each, as docs/guides/distributed.md describes"
            )
        self._device = devices[0] if devices and len(devices) == 1 else None


class MultiWorkerMirroredStrategy(Strategy):
    """The launcher says which ranks there are, and TF_CONFIG is not read."""


class OneDeviceStrategy(Strategy):
    """A strategy whose scope is on `device`."""

    def __init__(self, device: Any) -> None:
        self._device = device


def get_strategy() -> Strategy:
    """The default strategy."""
    return Strategy()


def get_replica_context() -> SimpleNamespace:
    """The context of the one replica."""
    return SimpleNamespace(
        all_reduce=lambda reduce_op, value: value,
        num_replicas_in_sync=1,
        replica_id_in_sync_group=0,
    )


def TPUStrategy(*args: Any, **kwargs: Any) -> NoReturn:
    """Refuses any `args` and `kwargs`. Programs look for a TPU with this, and catch its error."""
    raise ValueError("Tindra has no TPUs: use tf.distribute.get_strategy() or MirroredStrategy")


vars(TPUStrategy)["connect"] = TPUStrategy
cluster_resolver = SimpleNamespace(TPUClusterResolver=TPUStrategy)
experimental = SimpleNamespace(
    MultiWorkerMirroredStrategy=MultiWorkerMirroredStrategy, TPUStrategy=TPUStrategy
)
