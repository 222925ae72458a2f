"""Training any network."""

import json
import threading
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, Unpack

import numpy as np
from numpy.typing import ArrayLike

from . import _native
from ._errors import notify
from ._graph import Unpicklable, Var
from ._network import Network
from ._options import CompileOptions, PictureOptions
from ._types import Array, FilePath

type Samples = Mapping[str, ArrayLike | FilePath]


@dataclass(frozen=True)
class Score:
    """Means over samples."""

    loss: float
    accuracy: float | None
    """From 0 to 1, for the two cross-entropies."""


@dataclass(frozen=True)
class Progress:
    """Where `Trainer.fit` stands after a step."""

    epoch: int
    """From 1."""
    step: int
    nr_steps: int
    ends_epoch: bool
    loss: float
    """The mean over the epoch so far, or NaN if no step was left to take."""
    validation: Score | None
    """At the end of an epoch, if there are samples to validate on."""
    seconds: float
    seconds_left: float


class TrainOptions(CompileOptions, total=False):
    optimizer: Literal["sgd", "adam", "adamw"] | None
    learning_rate: float | None
    weight_decay: float | None
    clip_norm: float | None
    momentum: float | None
    nesterov: bool | None
    beta1: float | None
    beta2: float | None
    epsilon: float | None
    classes: int | None
    trained: Sequence[str] | None
    frozen: Sequence[str] | None
    frozen_statistics: bool | None
    micro_batch: int | None
    seed: int | None


class FitOptions(PictureOptions, total=False):
    epochs: int | None
    batch_size: int | None
    warmup: float | None
    decay: bool | None
    shuffle: bool | None
    checkpoint: FilePath | None
    checkpoint_seconds: float | None
    resume: bool | None
    on_progress: Callable[[Progress], object] | None


def _labels(labels: ArrayLike | None) -> Array | None:
    if labels is None:
        return None
    array = np.asarray(labels)
    # Weights are trained in float32, so that is what a loss gets.
    return array.astype(np.float32) if array.dtype == np.float64 else array


def _stored_classes(network: Network) -> list[str]:
    try:
        names = json.loads(network.metadata.get("classes", "[]"))
    except ValueError:
        return []
    return names if isinstance(names, list) and all(isinstance(n, str) for n in names) else []


class Trainer(Unpicklable):
    """Holds a network's weights and the optimizer's state. Its methods take turns among threads.

    The network's constants are copied, and its parameters are trained in place.

    loss: of the first output and the labels. A function builds it as a mean over the batch.
    optimizer: "adam" by default, with a `learning_rate` of 3e-4. Each takes PyTorch's steps.
    classes: gives the last layer fresh weights for this many.
    trained, frozen: globs, which match a weight by its name or that of a node that reads it.

    The other options are the fields of C++'s TrainOptions and Optimizer, and those of `compile`.
    """

    class_names: list[str]
    """The subfolders of pictures by their labels: the model's own, or else the first folder's."""

    def __init__(
        self,
        network: Network,
        loss: Literal["cross_entropy", "binary_cross_entropy", "mse", "l1"]
        | Callable[[Var, Var], Var] = "cross_entropy",
        **options: Unpack[TrainOptions],
    ) -> None:
        self._lock = threading.RLock()
        function, name = (loss, None) if callable(loss) else (None, loss)
        self._handle = _native.new_trainer(network, function, {**options, "loss": name})
        self._has_new_head = bool(options.get("classes"))
        self.class_names = [] if self._has_new_head else _stored_classes(network)

    def step(
        self, inputs: Mapping[str, ArrayLike], labels: ArrayLike, *, rate_share: float = 1
    ) -> float:
        """Updates the weights once, at that share of the learning rate, and gives the loss before.

        If the loss is not finite, the weights stay and the step does not count.
        """
        with self._lock:
            return _native.step(self, inputs, _labels(labels), rate_share)

    def fit(
        self,
        inputs: Samples | FilePath,
        labels: ArrayLike | None = None,
        *,
        validation: float | tuple[Samples, ArrayLike] | FilePath | None = None,
        **options: Unpack[FitOptions],
    ) -> Progress:
        """Goes on from `nr_steps` to the end of the last of the `epochs`.

        inputs: for each input's name, an array with the samples along its first axis, a .npy file
            or a folder of pictures. Without labels, a folder with a subfolder for each class.
        validation: a share of the samples to set aside, other (inputs, labels), or another folder.
        on_progress: called after each step. It may stop the run by raising.

        The other options are the fields of C++'s FitOptions, and `mean`, `std`, `white` and `bgr`.
        """
        if isinstance(validation, tuple | list):
            samples, answers = validation
            validation = (samples, np.asarray(_labels(answers)))
        with self._lock:
            end = _native.fit(self, inputs, _labels(labels), {**options, "validation": validation})
        if not end.ends_epoch and end.nr_steps > 0 and not options.get("resume"):
            notify(
                f"nothing was trained: the trainer has taken {end.step} steps, and these epochs "
                f"end at step {end.nr_steps}. They count from its start, so ask for more"
            )
        return end

    def evaluate(
        self,
        inputs: Samples | FilePath,
        labels: ArrayLike | None = None,
        *,
        batch_size: int = 32,
        **options: Unpack[PictureOptions],
    ) -> Score:
        """Scores samples as `fit` takes them, with stored statistics and without dropout."""
        with self._lock:
            return _native.evaluate(self, inputs, _labels(labels), batch_size, options)

    @property
    def nr_steps(self) -> int:
        with self._lock:
            return _native.nr_steps(self)

    @property
    def weights(self) -> dict[str, Array]:
        """Copies of those that are trained."""
        with self._lock:
            return _native.weights(self)

    @property
    def network(self) -> Network:
        """The model outside training. What is compiled from it follows the steps."""
        with self._lock:
            return _native.trainer_network(self)

    def trained(self) -> Network:
        """The same with the present weights as constants, to save or to run at full speed."""
        with self._lock:
            network = _native.trained(self)
        metadata = network.metadata
        if self.class_names:
            metadata["classes"] = json.dumps(self.class_names)
        elif self._has_new_head:
            metadata.pop("classes", None)
        return Network(network.outputs, list(network.inputs.values()), metadata=metadata)

    def save_checkpoint(self, path: FilePath) -> None:
        """Writes the weights, the statistics, the optimizer's state and the number of steps."""
        with self._lock:
            _native.save_checkpoint(self, path)

    def load_checkpoint(self, path: FilePath) -> None:
        with self._lock:
            _native.load_checkpoint(self, path)
