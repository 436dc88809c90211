"""The errors for what is left out, each with the nearest way."""

import functools

from tindra import _refusals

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


missing_from = functools.partial(_refusals.missing_from, reason)
unsupported = _refusals.unsupported
