"""A report as data."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from npulab.diagnostics.catalogue import lines_of
from npulab.diagnostics.places import Site


@dataclass(frozen=True)
class Diagnostic:
    #: Its name in the catalogue and in the docs. A code keeps its meaning from release to release.
    code: str
    #: Names, numbers and `Text`s.
    fields: Mapping[str, Any]
    places: tuple[Site, ...] = ()

    def sentences(self) -> tuple[str, str, str]:
        """The mistake, the details and the next step."""
        summary, *details, next_step = lines_of(self.code, self.fields)
        return summary, "\n".join(details), next_step
