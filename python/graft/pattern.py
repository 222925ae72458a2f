"""Patterns over graphs, and rewriting what they match. python/patterns.cc is the other half.

x = wildcard()
simpler = rewrite(network, Rule(-(-x), lambda found: found[x]))
"""

from __future__ import annotations

import dataclasses
import inspect
import threading
import typing
import weakref
from collections.abc import Callable, Sequence
from typing import Any, Literal

import numpy as np
import numpy.typing as npt

from . import _native
from ._definition import check_callable, index_in, lasting
from ._errors import Error
from ._graph import Node, Unpicklable, Var
from ._network import Network
from ._types import Dim, TensorType

__all__ = [
    "Match",
    "Pattern",
    "Rule",
    "dominates",
    "find_matches",
    "is_constant",
    "is_op",
    "is_var",
    "match",
    "partition",
    "register_pass",
    "remove_pass",
    "rewrite",
    "wildcard",
]

_Stage = Literal["inlining", "folding", "simplification", "fusion", "layout", "cleanup"]


class Pattern:
    """Describes a variable and the nodes that compute it. One used twice binds one variable.

    `p(a, b)` is the operator pattern `p` on exactly these inputs, `p[1]` its output 1, and `p | q`
    is `p` or else `q`. Arithmetic matches arithmetic, and a number stands for a constant.
    """

    _handle: object
    # The native pattern refers to its predicates weakly, so that cycles through them are collected.
    _kept: object = None
    # Indexing never ends, so Python must not iterate by it.
    __iter__ = None

    def __init__(self) -> None:
        raise TypeError("patterns come from wildcard, is_op, is_var, is_constant and dominates")

    def _keeping(self, *objects: object) -> Pattern:
        self._kept = objects
        return self

    def __call__(self, *inputs: Pattern | float) -> Pattern:
        parts = [_operand(given) for given in inputs]
        return _native.pattern_inputs(self, parts)._keeping(self, parts)

    def __getitem__(self, output: int) -> Pattern:
        return _native.pattern_output(self, output)._keeping(self)

    def __or__(self, other: Pattern) -> Pattern:
        return _native.pattern_either(self, other)._keeping(self, other)

    def __add__(self, other: Pattern | float) -> Pattern:
        return _native.pattern_sum(self, _operand(other))._keeping(self, other)

    def __radd__(self, other: float) -> Pattern:
        return _operand(other) + self

    def __sub__(self, other: Pattern | float) -> Pattern:
        return is_op("Sub")(self, other)

    def __rsub__(self, other: float) -> Pattern:
        return is_op("Sub")(other, self)

    def __mul__(self, other: Pattern | float) -> Pattern:
        return is_op("Mul")(self, other)

    def __rmul__(self, other: float) -> Pattern:
        return is_op("Mul")(other, self)

    def __truediv__(self, other: Pattern | float) -> Pattern:
        return is_op("Div")(self, other)

    def __rtruediv__(self, other: float) -> Pattern:
        return is_op("Div")(other, self)

    def __neg__(self) -> Pattern:
        return is_op("Negate")(self)

    def has_attr(self, **attributes: Any) -> Pattern:
        """This pattern, where the node has these attributes as it stores them: -1 is not 3."""
        result = self
        for name, value in attributes.items():
            result = _native.pattern_attribute(result, name, value)._keeping(result)
        return result

    def has_dtype(self, dtype: npt.DTypeLike) -> Pattern:
        return _native.pattern_dtype(self, dtype)._keeping(self)

    def has_shape(self, shape: Sequence[int | Dim | None]) -> Pattern:
        """This pattern, where the variable has this shape on every run. None is any size."""
        return _native.pattern_shape(self, shape)._keeping(self)

    def has_type(self, type: TensorType) -> Pattern:
        """Both `has_dtype` and, unless the shape is None, `has_shape`."""
        dtype, shape = type
        return self.has_dtype(dtype) if shape is None else self.has_dtype(dtype).has_shape(shape)

    def where(self, predicate: Callable[[Var], object]) -> Pattern:
        """This pattern, where `predicate` holds for the variable."""
        check_callable(predicate, "the predicate")

        def test(var: Var) -> bool:
            return bool(predicate(var))

        return _native.pattern_where(self, weakref.proxy(test))._keeping(self, test)

    def optional(self, extend: Callable[[Pattern], Pattern]) -> Pattern:
        """`extend(self)`, or else this pattern alone."""
        return extend(self) | self


def _operand(given: Pattern | float) -> Pattern:
    if isinstance(given, Pattern):
        return given
    if isinstance(given, int | float | np.integer | np.floating):
        return _native.is_number(float(given))
    raise TypeError(f"expected a pattern or a number, got {type(given).__name__}")


def wildcard() -> Pattern:
    """Any variable."""
    return _native.wildcard()


def is_op(name: str) -> Pattern:
    """Output 0 of a node with this operator or title, such as "Convolution" or "Relu".

    A name that no operator has is an error when the pattern is first used, as it is in `has_attr`.
    """
    return _native.is_op(name)


def is_var(name: str = "") -> Pattern:
    """An input or a parameter, called `name` if that is given."""
    return _native.is_var(name)


def is_constant(value: float | Callable[[np.ndarray], object] | None = None) -> Pattern:
    """Any constant, one of a single element with this value, or one that a function accepts."""
    if value is None:
        return _native.is_constant()
    if callable(value):
        return _native.is_constant().where(lambda var: value(np.asarray(var.value)))
    return _operand(value)


def dominates(parent: Pattern, path: Pattern, child: Pattern) -> Pattern:
    """A `child` whose inputs all come from one `parent`, through nodes that match `path`."""
    return _native.dominates(parent, path, child)._keeping(parent, path, child)


class Match(Unpicklable):
    """One way in which a pattern fits a graph. `root` is what the whole pattern matched."""

    _handle: object
    _reason: str | None = None
    root: Var

    def __init__(self) -> None:
        raise TypeError("matches come from match, find_matches, rewrite and partition")

    def __getitem__(self, part: Pattern) -> Var:
        """What `part` matched. Raises KeyError if it is in an alternative that was not taken."""
        var = _native.match_part(self, part)
        if var is None:
            raise KeyError("the pattern is no part of this match")
        return var

    def __contains__(self, part: Pattern) -> bool:
        return _native.match_part(self, part) is not None

    @property
    def nodes(self) -> list[Node]:
        """The nodes that operator patterns and paths matched, each after its inputs."""
        return _native.match_nodes(self)

    @property
    def arguments(self) -> list[Var]:
        """What `nodes` read from other nodes, each once, in the order of first use."""
        return _native.match_arguments(self)

    def decline(self, reason: str) -> Var | None:
        """In a rule, `return found.decline("...")` keeps the node and tells `on_declined` why."""
        self._reason = str(reason)
        return None


@dataclasses.dataclass(frozen=True)
class Rule:
    """`replace` gives a variable of the root's type and shape, or None to keep the root.

    `name` is for errors and `on_declined`, and is the function's by default. A `fusion` declines a
    match whose inner values are needed elsewhere, so that no work is done twice.
    """

    pattern: Pattern
    replace: Callable[[Match], Var | None]
    _: dataclasses.KW_ONLY
    name: str = ""
    fusion: bool = False


def _native_rule(rule: Rule) -> tuple[str, Pattern, Callable[[Match], Var | str | None], bool]:
    if not isinstance(rule, Rule):
        raise TypeError(f"expected a graft.pattern.Rule, got {type(rule).__name__}")
    check_callable(rule.replace, "the rule's second argument")

    def replace(found: Match) -> Var | str | None:
        result = rule.replace(found)
        if not isinstance(result, Var | None):
            kind = type(result).__name__
            raise TypeError(f"expected the rule to return a graft.Var or None, got {kind}")
        return found._reason if result is None else result

    name = rule.name or getattr(rule.replace, "__name__", "rule")
    return name, rule.pattern, replace, rule.fusion


def match(pattern: Pattern, var: Var) -> Match | None:
    """The first way in which `pattern` fits `var`."""
    return _native.match(pattern, var)


def find_matches(pattern: Pattern, network: Network) -> list[Match]:
    """A match for each variable that `pattern` fits, in `network` and in its subgraphs."""
    return _native.find_matches(pattern, network)


def rewrite(
    network: Network,
    *rules: Rule,
    once: bool = False,
    subgraphs: bool = True,
    on_declined: Callable[[str, Node, str], object] | None = None,
) -> Network:
    """A copy of `network` in which the first rule that takes a variable has replaced it.

    It sweeps from the inputs to the outputs until nothing changes, or `once`. Rules and predicates
    get the copy's variables, so they build on what their match gives them. `on_declined` gets the
    rule's name, the node and the reason.
    """
    if on_declined is not None:
        check_callable(on_declined, "on_declined")
    return _native.rewrite(network, list(map(_native_rule, rules)), once, subgraphs, on_declined)


def partition(
    network: Network, pattern: Pattern, name: str, check: Callable[[Match], object] | None = None
) -> Network:
    """A copy of `network` in which each match that `check` accepts is one node, titled `name`.

    Such a node runs, is differentiated and is saved as the nodes inside it.
    """
    if check is not None:
        check_callable(check, "the check")
    return _native.partition(
        network, pattern, name, lambda found: check is None or bool(check(found))
    )


def _check_order(before: Network, after: Network) -> None:
    """A compilation takes inputs and outputs by their places, so two that swap would go unseen."""
    for side in ("inputs", "outputs"):
        old, new = list(getattr(before, side)), list(getattr(after, side))
        if old != new and set(old) == set(new):
            raise Error(f"expected it to keep the {side} in the order {old}, got {new}")


def register_pass(
    name: str,
    function: Callable[[Network], Network | None],
    *,
    before: _Stage = "fusion",
    level: int = 2,
) -> None:
    """Adds a pass to every later compilation, in place of an earlier one from Python of that name.

    `function` gets each network and subgraph, and gives one with the same results, or None. It runs
    just `before` a built-in stage, at the optimization `level` and above, but not for what it
    compiles itself.
    """
    check_callable(function, "the pass")
    if level not in (1, 2):
        raise ValueError(f"expected a level of 1 or 2, got {level!r}")
    stage = index_in(typing.get_args(_Stage), before, "the stage")
    state = threading.local()

    def run(network: Network) -> Network | None:
        if getattr(state, "is_running", False):
            return None
        state.is_running = True
        try:
            result = function(network)
        finally:
            state.is_running = False
        if isinstance(result, Network):
            _check_order(network, result)
        return result

    _native.set_pass(name, lasting(run), inspect.getdoc(function) or "", level, stage)


def remove_pass(name: str) -> None:
    """Undoes `register_pass`, if that was called."""
    _native.set_pass(name, None, "", 1, 0)
