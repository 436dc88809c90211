"""The `__signature__` of a compiled function, which is made only when something asks for it."""

import inspect
import re
from typing import Any


def signature_of(function: Any) -> inspect.Signature | None:
    """Annotations stay text, as in a module that imports `annotations` from `__future__`."""
    (definition, _, defaults), *overloads = function.__nb_signature__
    if overloads:
        return None
    # nanobind writes \0 for the first default, or \=0 if that is given as source text.
    text = re.sub(r"\\=(\d+)", lambda match: defaults[int(match[1])], definition)
    text = re.sub(r"\\(\d+)", r"defaults[\1]", text[text.index("(") :])
    text = text.replace("None | None", "None")
    scope = {"defaults": defaults}
    exec(f"from __future__ import annotations\ndef f{text}: ...", scope)
    signature = inspect.signature(scope["f"])
    is_bound = hasattr(function, "__self__")
    return signature.replace(parameters=list(signature.parameters.values())[is_bound:])
