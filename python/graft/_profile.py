"""Where the time of a run goes."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Profile:
    """From `Model.profile`. `str` gives a table by operator."""

    @dataclass(frozen=True)
    class Cost:
        """The work of one node, or of all nodes with one operator and algorithm, in one run."""

        operator: str
        algorithm: str
        nr_nodes: int
        ms: float
        share: float
        """Of the time of all kernels, from 0 to 1."""
        flops: float
        bytes: float
        """The size of the inputs and outputs."""
        name: str = ""
        """The node's."""

    nodes: list[Cost]
    """In the order of their running."""
    operators: list[Cost]
    """The costliest first."""
    chrome_trace: str = field(repr=False)
    """The last run, as JSON that chrome://tracing and Perfetto open."""

    @classmethod
    def _of(
        cls, nodes: list[dict[str, Any]], operators: list[dict[str, Any]], trace: str
    ) -> Profile:
        return cls([cls.Cost(**c) for c in nodes], [cls.Cost(**c) for c in operators], trace)

    def _repr_mimebundle_(self, **_: object) -> dict[str, str]:
        return {"text/plain": str(self)}

    def __str__(self) -> str:
        titles = [f"{cost.operator} ({cost.algorithm})" for cost in self.operators]
        width = max(map(len, ["operator", *titles]))
        lines = [f"{'operator':{width}}  nodes        ms   share"]
        for title, cost in zip(titles, self.operators, strict=True):
            lines.append(f"{title:{width}}  {cost.nr_nodes:5}  {cost.ms:8.3f}  {cost.share:6.1%}")
        return "\n".join(lines)
