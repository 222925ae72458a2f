"""What a Python program may rely on in a package, one fact a line."""

import ast
import enum
import inspect
import re
from collections.abc import Callable, Iterator
from types import ModuleType
from typing import Any

# Python and nanobind give these to every class, whatever it offers.
_PLUMBING = re.compile(
    r"__(abstractmethods|annotations|class_getitem|dataclass_\w+|dict|doc|firstlineno|hash|"
    r"match_args|module|nb_\w+|new|orig_bases|parameters|slots|static_attributes|weakref)__"
)


def _default_text(value: object) -> str:
    return re.sub(r" at 0x[0-9a-f]+", "", repr(value))


def _headings(function: Callable[..., Any]) -> Iterator[str]:
    """A `def` line for each overload, in which the defaults are strings."""
    for heading, _, defaults in getattr(function, "__nb_signature__", []):
        # nanobind writes "\N" for default N, and "\=N" where that is the text to show already.
        def quoted(found: re.Match[str], defaults: Any = defaults) -> str:
            value = defaults[int(found[2])]
            return repr(value if found[1] else _default_text(value))

        yield re.sub(r"\\(=?)(\d+)", quoted, heading[heading.index("def ") :])
    if inspect.isfunction(function):
        parameters = [
            one.replace(
                annotation=one.empty,
                default=one.default if one.default is one.empty else _default_text(one.default),
            )
            for one in inspect.signature(function).parameters.values()
        ]
        yield f"def function{inspect.Signature(parameters)}"


def _function(name: str, function: Callable[..., Any]) -> Iterator[str]:
    for heading in _headings(function):
        definition = ast.parse(f"{heading}: ...").body[0]
        assert isinstance(definition, ast.FunctionDef)
        taken = definition.args
        placed = [f"#{place}" for place in range(len(taken.posonlyargs))]
        placed += [one.arg for one in taken.args]
        names = placed + [one.arg for one in taken.kwonlyargs]
        defaults = [None] * (len(placed) - len(taken.defaults)) + taken.defaults + taken.kw_defaults
        required = [one for one, default in zip(names, defaults, strict=True) if default is None]
        yield f"{name} requires ({', '.join(required)})"
        yield from (f"{name} argument {place}: {one}" for place, one in enumerate(placed))
        for one, default in zip(names, defaults, strict=True):
            if default is not None:
                text = default.value if isinstance(default, ast.Constant) else ast.unparse(default)
                yield f"{name} default {one}={text!s}"
        yield from [f"{name} takes *"] * bool(taken.vararg)
        yield from [f"{name} takes **"] * bool(taken.kwarg)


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
    elif callable(value):
        yield from _function(name, getattr(value, "__func__", value))


def python_facts(*modules: ModuleType) -> set[str]:
    """Of these modules of one package, and of the submodules that they name."""
    package = modules[0].__name__.partition(".")[0]
    return {fact for module in modules for fact in _facts(module.__name__, module, package)}
