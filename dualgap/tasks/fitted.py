"""What is kept of a finished job in order to predict, or to start another from it."""

import io
import json
from dataclasses import dataclass
from typing import Any

import numpy as np

from dualgap.tasks.encoding import Encoding
from solvers.problem import Array, Model

_STATE = "state_"


@dataclass(frozen=True)
class Fitted:
    loss: str
    model: Model
    encoding: Encoding
    coefficients: Array  # as the core has them
    intercept: Array
    model_state: dict[str, Array]

    def to_bytes(self) -> bytes:
        """An npz of plain arrays, one of which is JSON. Nothing in it is pickled."""
        facts = {
            "loss": self.loss,
            "model": vars(self.model),
            "encoding": self.encoding.to_json(),
        }
        arrays: dict[str, Any] = {
            **{_STATE + name: values for name, values in self.model_state.items()},
            "facts": np.frombuffer(json.dumps(facts).encode(), np.uint8),
            "coefficients": self.coefficients,
            "intercept": self.intercept,
        }
        buffer = io.BytesIO()
        np.savez(buffer, allow_pickle=False, **arrays)
        return buffer.getvalue()

    @classmethod
    def from_bytes(cls, packed: bytes) -> "Fitted":
        with np.load(io.BytesIO(packed), allow_pickle=False) as arrays:
            facts = json.loads(arrays["facts"].tobytes())
            return cls(
                facts["loss"],
                Model(**facts["model"] | {"hidden": tuple(facts["model"]["hidden"])}),
                Encoding.from_json(facts["encoding"]),
                arrays["coefficients"],
                arrays["intercept"],
                {key.removeprefix(_STATE): arrays[key] for key in arrays if key.startswith(_STATE)},
            )
