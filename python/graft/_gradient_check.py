"""Gradients against finite differences."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np
import numpy.typing as npt

from ._graph import Graph, Var
from ._network import Network
from ._operators import grad

_MOST_ELEMENTS = 256
_DEFAULT_TOLERANCES = {np.dtype(np.float32): 1e-3, np.dtype(np.float64): 1e-6}


def _weighted_sum(outputs: Sequence[Var], weights: Sequence[np.ndarray]) -> Var:
    terms = [
        (y * y.graph.constant(weight)).sum().astype(np.float64)
        for y, weight in zip(outputs, weights, strict=True)
    ]
    return sum(terms[1:], terms[0])


def _slope(
    run: Callable[[], list[np.ndarray]],
    weights: Sequence[np.ndarray],
    array: np.ndarray,
    place: tuple[int, ...],
    epsilon: float,
) -> tuple[float, float]:
    """A central difference of the weighted sum, and what rounding may have added to it."""
    value = array[place]
    step = epsilon ** (1 / 3) * max(1.0, abs(float(value))) / 4
    sides = []
    for moved in (value + step, value - step):
        array[place] = moved
        sides.append((float(array[place]), [y.astype(np.float64) for y in run()]))
    array[place] = value
    (above, higher), (below, lower) = sides
    high, low, weight = (
        np.concatenate([part.ravel() for part in parts]) for parts in (higher, lower, weights)
    )
    # An infinity that stays, as in a mask, has no part in the difference.
    changed = high != low
    if not np.isfinite([high[changed], low[changed]]).all():
        raise ValueError(
            f"expected finite results between {below:.6g} and {above:.6g}, where the element at "
            f"{list(place)} is moved; take inputs further inside the function's domain"
        )
    rise = float(np.sum((high[changed] - low[changed]) * weight[changed]))
    terms = np.square(high * weight)
    # Where nothing changed, rounding may have hidden it. The smallest term keeps the check sharp.
    noise = float(terms[changed].sum() if changed.any() else min(terms[terms < np.inf], default=0))
    return rise / (above - below), 2 * epsilon * noise**0.5 / (above - below)


def check_gradient(
    function: Callable[..., Var | Sequence[Var]],
    *inputs: npt.ArrayLike,
    tolerance: float | None = None,
    seed: int = 0,
) -> None:
    """Raises AssertionError unless `grad` agrees with central differences of `function`.

    `function` gets a `Var` for each of `inputs`. Its floating-point outputs are summed with random
    weights, and up to 256 elements of each float32 or float64 input are moved, so keep them away
    from kinks. `tolerance` is relative to an input's largest derivative, and comes on top of the
    differences' rounding. It is 1e-6 if all is float64, and otherwise 1e-3.
    """
    arrays = {f"input {index}": np.array(array, order="C") for index, array in enumerate(inputs)}
    graph = Graph()
    variables = {name: graph.input(name, x.shape, x.dtype) for name, x in arrays.items()}
    result = function(*variables.values())
    outputs = [y for y in ([result] if isinstance(result, Var) else result) if y.dtype.kind == "f"]
    moved = [name for name, x in arrays.items() if x.dtype in _DEFAULT_TOLERANCES and x.size > 0]
    if not moved or not outputs:
        raise ValueError("expected a float32 or float64 input with elements, and such an output")

    def runner(results: Sequence[Var]) -> Callable[[], list[np.ndarray]]:
        named = {f"result {index}": var for index, var in enumerate(results)}
        model = Network(named, list(variables.values())).compile(threads=1)
        return lambda: list(model.run(arrays).values())

    run = runner(outputs)
    random = np.random.default_rng(seed)
    weights = [np.asarray(random.standard_normal(y.shape), y.dtype) for y in run()]
    loss = _weighted_sum(outputs, weights)
    gradients = runner(grad(loss, [variables[name] for name in moved]))()

    dtypes = [arrays[name].dtype for name in moved] + [y.dtype for y in outputs]
    coarsest = min(dtypes, key=lambda dtype: dtype.itemsize)
    epsilon = float(np.finfo(coarsest).eps)
    if tolerance is None:
        tolerance = _DEFAULT_TOLERANCES.get(coarsest, 1e-3)
    for name, gradient in zip(moved, gradients, strict=True):
        array = arrays[name]
        chosen = np.sort(random.permutation(array.size)[:_MOST_ELEMENTS])
        places = [tuple(map(int, np.unravel_index(flat, array.shape))) for flat in chosen]
        slopes = [_slope(run, weights, array, place, epsilon) for place in places]
        allowed = tolerance * max(abs(slope) for slope, _ in slopes)
        for place, (slope, noise) in zip(places, slopes, strict=True):
            if not abs(gradient[place] - slope) <= allowed + noise:
                raise AssertionError(
                    f"expected the gradient for {name} at {list(place)} to be {slope:.6g} "
                    f"± {allowed + noise:.2g}, by central differences, got {gradient[place]:.6g}"
                )
