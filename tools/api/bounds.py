"""Facts that an addition can break, such as what a caller must pass. Their lists may shrink."""

from collections.abc import Iterable

_MARK = " at most ("


def at_most(subject: str, items: Iterable[str]) -> str:
    return f"{subject}{_MARK}{'; '.join(sorted(set(items)))})"


def _parsed(fact: str) -> tuple[str, set[str]]:
    subject, _, items = fact.partition(_MARK)
    return subject, set(items.removesuffix(")").split("; ")) - {""}


def unmet(recorded: set[str], facts: set[str]) -> list[str]:
    """Those of the `recorded` facts that do not follow from `facts`."""
    bounds = dict(_parsed(fact) for fact in facts if _MARK in fact)

    def is_tightened(fact: str) -> bool:
        subject, items = _parsed(fact)
        return _MARK in fact and subject in bounds and bounds[subject] <= items

    return sorted(fact for fact in recorded - facts if not is_tightened(fact))
