"""Python's annotations as the alternatives that they allow, in one spelling."""

import itertools
import sys
import types
import typing
from typing import Any

_NAMES = {types.NoneType: "None", ...: "..."}


class Annotations:
    """Reads those of one package. Its aliases are opened, so that they may be renamed."""

    def __init__(self, package: str) -> None:
        self._package = package
        # A module may import a name for type checkers alone, and made functions have no module.
        self._names: dict[str, Any] = {}
        for name, module in sorted(sys.modules.items()):
            if name.partition(".")[0] == package:
                self._names |= vars(module)
        # A class names the classes inside it without a prefix.
        for outer in [kind for kind in self._names.values() if isinstance(kind, type)]:
            inner = {name: kind for name, kind in vars(outer).items() if isinstance(kind, type)}
            self._names = inner | self._names

    def resolved(self, annotation: Any, names: dict[str, Any]) -> Any:
        if isinstance(annotation, typing.ForwardRef):
            annotation = annotation.__forward_arg__
        return eval(annotation, self._names | names) if isinstance(annotation, str) else annotation

    def alternatives(self, annotation: Any, names: dict[str, Any]) -> list[str]:
        """`Sequence[int | str] | None` gives Sequence[int], Sequence[str] and None."""
        kind = self.resolved(annotation, names)
        origin, arguments = typing.get_origin(kind), typing.get_args(kind)
        if isinstance(kind, typing.TypeAliasType) and self._is_own(kind):
            return self.alternatives(kind.__value__, names)
        if origin is typing.Literal:
            return list(map(repr, arguments))
        if origin in (typing.Union, types.UnionType):
            return [one for argument in arguments for one in self.alternatives(argument, names)]
        if isinstance(kind, list):
            # A callback must take all that its parameters name, so those are not split.
            parts = (" | ".join(sorted(self.alternatives(one, names))) for one in kind)
            return [f"[{', '.join(parts)}]"]
        if origin is None:
            return [_NAMES.get(kind) or str(getattr(kind, "__name__", kind))]
        choices = itertools.product(*(self.alternatives(one, names) for one in arguments))
        return [f"{origin.__name__}[{', '.join(choice)}]" for choice in choices]

    def _is_own(self, alias: typing.TypeAliasType) -> bool:
        return (alias.__module__ or "").partition(".")[0] == self._package
