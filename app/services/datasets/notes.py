"""Telling the user what was left out of a dataset, without a line for each of a million files."""

from collections import defaultdict

_MOST_NAMED = 20


class Notes:
    def __init__(self) -> None:
        self._cases: defaultdict[str, list[str]] = defaultdict(list)

    def add(self, what_happened: str, case: object) -> None:
        self._cases[what_happened].append(str(case))

    def sentences(self) -> list[str]:
        def listed(cases: list[str]) -> str:
            more = f"; and {len(cases) - _MOST_NAMED} more" if len(cases) > _MOST_NAMED else ""
            return "; ".join(cases[:_MOST_NAMED]) + more

        return [f"{what} ({len(cases)}): {listed(cases)}." for what, cases in self._cases.items()]
