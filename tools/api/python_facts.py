"""What a Python program may rely on in a package, one fact a line."""

import dataclasses
import enum
import inspect
import re
import sys
import typing
from collections.abc import Iterator
from inspect import Parameter
from types import FunctionType, ModuleType
from typing import Any

from tools.api.annotations import Annotations
from tools.api.bounds import at_most

# Python gives these to classes, whatever they offer.
_PLUMBING = re.compile(
    r"__(abstractmethods|annotations|class_getitem|dataclass_\w+|delattr|dict|doc|firstlineno|"
    r"getnewargs|match_args|module|new|orig_bases|parameters|reduce|repr|setattr|slots|"
    r"static_attributes|weakref)__"
)


def _is_public(name: str) -> bool:
    is_special = name.startswith("__") and name.endswith("__") and not _PLUMBING.fullmatch(name)
    return is_special or not name.startswith("_")


def _names_around(kind: type) -> dict[str, Any]:
    module = sys.modules.get(kind.__module__)
    return vars(module) if module else {}


class _Reader:
    def __init__(self, package: ModuleType) -> None:
        self._root = package
        self._package = package.__name__.partition(".")[0]
        self._annotations = Annotations(self._package)

    def facts(self, name: str, value: Any) -> Iterator[str]:
        yield name
        if inspect.ismodule(value):
            yield from self._module(name, value)
        elif inspect.isclass(value):
            yield from self._class(name, value)
        elif isinstance(value, property) and isinstance(value.fget, FunctionType):
            result = inspect.signature(value.fget).return_annotation
            yield from self._attribute(name, result, value.fget.__globals__, value.fset is not None)
        elif isinstance(function := getattr(value, "__func__", value), FunctionType):
            yield from self._function(name, function)

    def _accepted(self, subject: str, annotation: Any, names: dict[str, Any]) -> Iterator[str]:
        """What goes in may become more."""
        if annotation is not Parameter.empty:
            for one in self._annotations.alternatives(annotation, names):
                yield f"{subject} may be {one}"

    def _given(self, subject: str, annotation: Any, names: dict[str, Any]) -> Iterator[str]:
        """What comes out may become less."""
        if annotation is not Parameter.empty:
            yield at_most(subject, self._annotations.alternatives(annotation, names))

    def _attribute(
        self, name: str, annotation: Any, names: dict[str, Any], can_be_set: bool
    ) -> Iterator[str]:
        yield f"{name} is an attribute"
        yield from [f"{name} can be set"] * can_be_set
        yield from self._given(f"{name} is", annotation, names)

    def _keywords(self, name: str, annotation: Any, names: dict[str, Any]) -> Iterator[str]:
        """The keys of `Options` in `**options: Unpack[Options]` count as parameters."""
        kind = self._annotations.resolved(annotation, names)
        if typing.get_origin(kind) is not typing.Unpack:
            yield f"{name} takes **"
            return
        for keyword, its_type in typing.get_args(kind)[0].__annotations__.items():
            yield f"{name} takes {keyword}"
            yield from self._accepted(f"{name} {keyword}", its_type, names)

    def _function(self, name: str, function: FunctionType) -> Iterator[str]:
        signature, names = inspect.signature(function), function.__globals__
        parameters = [
            one
            for one in signature.parameters.values()
            if one.name not in ("self", "cls") and _is_public(one.name)
        ]
        # The language passes the arguments of the other special methods by place.
        is_fixed = name.endswith("__") and not name.endswith((".__init__", ".__call__"))
        required = []
        for place, one in enumerate(parameters):
            if one.kind == one.VAR_KEYWORD:
                yield from self._keywords(name, one.annotation, names)
                continue
            called = f"#{place}" if is_fixed or one.kind == one.POSITIONAL_ONLY else one.name
            if one.kind == one.VAR_POSITIONAL:
                called = "*"
            yield f"{name} takes {called}"
            yield from self._accepted(f"{name} {called}", one.annotation, names)
            if one.kind != one.KEYWORD_ONLY:
                yield f"{name} argument {place}: {called}"
            if one.default is not one.empty:
                yield f"{name} default {called}={re.sub(' at 0x[0-9a-f]+', '', repr(one.default))}"
            elif one.kind != one.VAR_POSITIONAL:
                required.append(called)
        yield at_most(f"{name} requires", required)
        yield from self._given(f"{name} returns", signature.return_annotation, names)

    def _is_own(self, module: str) -> bool:
        return module.partition(".")[0] == self._package

    def _is_offered(self, kind: type) -> bool:
        is_hidden = self._is_own(kind.__module__) and "._" in kind.__module__
        return _is_public(kind.__name__) and (not is_hidden or hasattr(self._root, kind.__name__))

    def _class(self, name: str, kind: type) -> Iterator[str]:
        bases = filter(self._is_offered, kind.__mro__[1:-1])
        yield from (f"{name} derives from {base.__name__}" for base in bases)
        if issubclass(kind, enum.Enum):
            yield from (f"{name}.{member}" for member in kind.__members__)
            return
        if hasattr(kind, "_fields"):
            yield f"{name} unpacks into {', '.join(kind._fields)}"
        is_frozen = issubclass(kind, tuple) or (
            dataclasses.is_dataclass(kind) and kind.__dataclass_params__.frozen  # type: ignore[attr-defined]
        )
        for owner in (owner for owner in kind.__mro__ if self._is_own(owner.__module__)):
            for member, annotation in inspect.get_annotations(owner).items():
                if _is_public(member):
                    yield f"{name}.{member}"
                    names = _names_around(owner)
                    yield from self._attribute(f"{name}.{member}", annotation, names, not is_frozen)
            # None takes a special method away.
            for member in filter(_is_public, vars(owner)):
                if (value := getattr(kind, member)) is not None:
                    yield from self.facts(f"{name}.{member}", value)

    def _module(self, name: str, module: ModuleType) -> Iterator[str]:
        listed = getattr(module, "__all__", None)
        yield from [f"{name}.__version__"] * ("__version__" in vars(module))
        for member in listed or [one for one in dir(module) if not one.startswith("_")]:
            value = getattr(module, member)
            # Without a list, what the module merely imports is not on offer.
            if inspect.ismodule(value):
                is_own = value.__name__.startswith(f"{name}.")
            else:
                is_own = self._is_own(getattr(value, "__module__", self._package))
            if listed or is_own:
                yield from self.facts(f"{name}.{member}", value)


def python_facts(*modules: ModuleType) -> set[str]:
    """Of a package, these further modules of it, and the submodules that they name."""
    reader = _Reader(modules[0])
    return {fact for module in modules for fact in reader.facts(module.__name__, module)}
