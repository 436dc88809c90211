"""The errors for what is left out, each with the nearest way."""

from collections.abc import Callable
from typing import NoReturn

_ADVICE = {
    "Use tindra.ode.solve.": "math.ode",
    "Use tindra.tf, which runs on every device.": "substrates",
    "Use a Keras layer that builds a distribution in its call.": "layers",
    "Minimise the loss with tf.GradientTape and a Keras optimizer.": "optimizer vi math.minimize",
    "Use windowed_adaptive_nuts, or tindra.mcmc.sample, which adapt the mass matrix.": """
        experimental.mcmc.DiagonalMassMatrixAdaptation
        experimental.mcmc.PreconditionedHamiltonianMonteCarlo
        experimental.mcmc.PreconditionedNoUTurnSampler
    """,
}


def reason(name: str) -> str:
    """Why there is no `tfp.name`."""
    advice = "Its docs/reference/tfp.md lists what is."
    for text, members in _ADVICE.items():
        if name in members.split():
            advice = text
    return f"tfp.{name} is not available in Tindra. {advice}"


def missing_from(namespace: str) -> Callable[[str], NoReturn]:
    """A module's `__getattr__`."""

    def refuse(name: str) -> NoReturn:
        raise AttributeError(reason(f"{namespace}.{name}"))

    return refuse


def unsupported(operation: str, **given: object) -> None:
    """Refuses each of these arguments unless it is None or False."""
    for name, value in given.items():
        if value is not None and value is not False:
            raise NotImplementedError(f"{operation}: Tindra does not support {name}={value!r}")
