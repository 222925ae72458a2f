"""Running networks."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, Unpack, overload

from numpy.typing import ArrayLike

from . import _native, _network
from ._graph import Drawable, Unpicklable, Var
from ._operands import listed
from ._operators import suggestion
from ._options import CompileOptions, LoadOptions, ReadOptions
from ._profile import Profile
from ._types import Array, TensorType

type Inputs = Mapping[str, ArrayLike]

_NOTHING: Inputs = {}


class Model(Drawable, Unpicklable):
    """A compiled network, from `load` or `Network.compile`. Any number of threads may run it."""

    __slots__ = ("__weakref__", "_handle")
    _handle: object

    def __init__(self) -> None:
        raise TypeError("a Model comes from graft.load or Network.compile")

    def run(self, inputs: Inputs = _NOTHING) -> dict[str, Array]:
        """Takes an array for each input, and gives the outputs in the model's order.

        An array must have its input's element type, while lists and numbers take that. The outputs
        are the caller's, and later runs leave them as they are.
        """
        return _native.run(self._handle, inputs)

    @property
    def inputs(self) -> dict[str, TensorType]:
        return _native.model_interface(self)[0]

    @property
    def outputs(self) -> dict[str, TensorType]:
        return _native.model_interface(self)[1]

    @property
    def metadata(self) -> dict[str, str]:
        return _native.model_interface(self)[2]

    @property
    def network(self) -> _network.Network:
        """A new copy of the graph before optimization. Weights are shared."""
        return _native.model_network(self)

    @property
    def optimized(self) -> _network.Network:
        """A new copy of the graph as it runs."""
        return _native.optimized_network(self)

    def stream(self, feed: Mapping[str, str] | None = None, start: Inputs = _NOTHING) -> Stream:
        """A series of runs with a state of its own.

        feed: for an output's name, the input that gets it in the next run, without a copy.
        start: the inputs of the first run, which are copied. Those that are not fed stay.
        """
        return _native.new_stream(self, feed or {}, start)

    def profile(self, inputs: Inputs = _NOTHING, seconds: float = 0.5) -> Profile:
        """Times each kernel, over warm runs for that long."""
        return Profile._of(*_native.profile(self, inputs, seconds))

    def trim(self) -> None:
        """Frees the cached plans, and the arenas that no run is using."""
        _native.trim(self)

    def __repr__(self) -> str:
        return f"<graft.Model {self.inputs} -> {self.outputs}>"


class Stream(Unpicklable):
    """Runs that hand outputs on to inputs, from `Model.stream`. One thread at a time uses it."""

    __slots__ = ("__weakref__", "_handle")
    _handle: object

    def __init__(self) -> None:
        raise TypeError("a Stream comes from Model.stream")

    def run(self, inputs: Inputs = _NOTHING) -> dict[str, Array]:
        """Gives the outputs, read-only.

        An input that is left out and not fed is the array that was given last, as it is now. One
        that is fed and given is copied, and starts the stream anew.
        """
        return _native.run_stream(self._handle, inputs)

    def reset(self) -> None:
        """Starts again from the values that were last given for the inputs that are fed."""
        _native.reset_stream(self)

    def clone(self) -> Stream:
        """A stream that goes on from here by itself."""
        return _native.clone_stream(self)

    def __copy__(self) -> Stream:
        return self.clone()


def compile_network(
    network: _network.Network, options: Mapping[str, object], *, is_private: bool
) -> Model:
    model = Model.__new__(Model)
    model._handle = _native.compile(network, is_private, options)
    return model


def load(source: _network.Source, **options: Unpack[LoadOptions]) -> Model:
    """Reads a model as `read` does, with its options, and compiles it.

    threads: for one run. By default, all that the process may use.
    opt_level: 0 runs the graph as written, 1 simplifies it, and 2, the default, also fuses.
    preferred_algorithms, disabled_passes: lists of names.
    freeze_parameters: treats the parameters that nothing updates as constants.
    plan_cache_bytes: the budget for plans, of which there is one for each set of input shapes.
    activation_budget: the bytes of activations that recomputation aims for in a backward pass.
    fast_run, fast_run_cache: chooses algorithms by timing them, and keeps the choices in a file.
    """
    for name in options.keys() - LoadOptions.__optional_keys__:
        hint = suggestion(name, LoadOptions.__optional_keys__)
        raise TypeError(f"there is no option {name!r}{hint}")
    rest: dict[str, Any] = dict(options)
    reading: dict[str, Any] = {name: rest.pop(name, None) for name in ReadOptions.__optional_keys__}
    return compile_network(_network.read(source, **reading), rest, is_private=True)


@overload
def evaluate(outputs: Var, inputs: Inputs = ..., **options: Unpack[CompileOptions]) -> Array: ...
@overload
def evaluate(
    outputs: Sequence[Var], inputs: Inputs = ..., **options: Unpack[CompileOptions]
) -> list[Array]: ...
def evaluate(
    outputs: Var | Sequence[Var], inputs: Inputs = _NOTHING, **options: Unpack[CompileOptions]
) -> Array | list[Array]:
    """Compiles a variable, or a list of them, and runs it once. Unneeded inputs are ignored."""
    if isinstance(outputs, Var):
        return evaluate([outputs], inputs, **options)[0]
    network = _network.Network(
        {str(place): var for place, var in enumerate(listed(outputs, "outputs"))}
    )
    names = inputs if isinstance(inputs, Mapping) else _NOTHING
    needed = {name: inputs[name] for name in network.inputs if name in names}
    # Where one is missing, the others may hold its mistyped name.
    given = needed if len(needed) == len(network.inputs) else inputs
    return list(network.compile(**options).run(given).values())
