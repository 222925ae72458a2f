"""What a Python program may rely on in a package, one fact a line."""

import enum
import inspect
import re
import typing
from collections.abc import Iterator
from types import FunctionType, ModuleType
from typing import Any

# Python gives these to classes, whatever they offer.
_PLUMBING = re.compile(
    r"__(abstractmethods|annotations|class_getitem|dataclass_\w+|delattr|dict|doc|firstlineno|"
    r"getnewargs|hash|match_args|module|new|orig_bases|parameters|repr|setattr|slots|"
    r"static_attributes|weakref)__"
)


def _unpacked_keywords(function: FunctionType, annotation: Any) -> list[str]:
    """The keys of `Options` in `**options: Unpack[Options]`."""
    if isinstance(annotation, str) and annotation.startswith("Unpack["):
        annotation = eval(annotation, function.__globals__)
    is_unpacked = typing.get_origin(annotation) is typing.Unpack
    return list(typing.get_args(annotation)[0].__annotations__) if is_unpacked else []


def _function(name: str, function: FunctionType) -> Iterator[str]:
    parameters = inspect.signature(function).parameters.values()
    required = []
    for place, one in enumerate(one for one in parameters if one.name not in ("self", "cls")):
        if one.kind == one.VAR_POSITIONAL:
            yield f"{name} takes *"
        elif one.kind == one.VAR_KEYWORD:
            keywords = _unpacked_keywords(function, one.annotation) or ["**"]
            yield from (f"{name} takes {keyword}" for keyword in keywords)
        else:
            called = f"#{place}" if one.kind == one.POSITIONAL_ONLY else one.name
            if one.kind != one.KEYWORD_ONLY:
                yield f"{name} argument {place}: {called}"
            if one.default is one.empty:
                required.append(called)
            else:
                yield f"{name} default {called}={re.sub(' at 0x[0-9a-f]+', '', repr(one.default))}"
    yield f"{name} requires ({', '.join(required)})"


def _is_public(name: str) -> bool:
    is_special = name.startswith("__") and name.endswith("__") and not _PLUMBING.fullmatch(name)
    return is_special or not name.startswith("_")


def _class(name: str, kind: type, package: str) -> Iterator[str]:
    bases = [base for base in kind.__mro__[1:-1] if not base.__name__.startswith("_")]
    yield from (f"{name} derives from {base.__name__}" for base in bases)
    if issubclass(kind, enum.Enum):
        yield from (f"{name}.{member}" for member in kind.__members__)
        return
    for owner in kind.__mro__:
        if owner.__module__.partition(".")[0] == package:
            yield from (
                f"{name}.{one}" for one in inspect.get_annotations(owner) if _is_public(one)
            )
            for member in filter(_is_public, vars(owner)):
                yield from _facts(f"{name}.{member}", getattr(kind, member), package)


def _module(name: str, module: ModuleType, package: str) -> Iterator[str]:
    listed = getattr(module, "__all__", None)
    for member in listed or [one for one in dir(module) if not one.startswith("_")]:
        value = getattr(module, member)
        home = value.__name__ if inspect.ismodule(value) else getattr(value, "__module__", package)
        # Without a list, what the module merely imports is not on offer.
        is_own = (
            home.startswith(f"{name}.") if inspect.ismodule(value) else home.startswith(package)
        )
        if listed or is_own:
            yield from _facts(f"{name}.{member}", value, package)


def _facts(name: str, value: Any, package: str) -> Iterator[str]:
    yield name
    if inspect.ismodule(value):
        yield from _module(name, value, package)
    elif inspect.isclass(value):
        yield from _class(name, value, package)
    elif isinstance(value, property):
        yield from [f"{name} can be set"] * (value.fset is not None)
    elif isinstance(function := getattr(value, "__func__", value), FunctionType):
        # The language fixes the parameters of the other special methods.
        is_fixed = name.endswith("__") and not name.endswith((".__init__", ".__call__"))
        yield from () if is_fixed else _function(name, function)


def python_facts(*modules: ModuleType) -> set[str]:
    """Of these modules of one package, and of the submodules that they name."""
    package = modules[0].__name__.partition(".")[0]
    return {fact for module in modules for fact in _facts(module.__name__, module, package)}
