"""A search's trials, and the file from which it goes on after an interruption."""

from pathlib import Path
from typing import Any, Literal, NamedTuple, Self

import pydantic

from ....runtime.errors import InputError
from ....runtime.files import write_atomically
from ....runtime.paths import without_absolute_paths

FORMAT = 1
#: The shares of a run's budget at which it is scored. Its schedules are always those of the whole budget.
RUNGS = (0.25, 0.5, 1.0)


class Score(NamedTuple):
    """The mean over the opponents, from 0 to 1."""

    mean: float
    variance: float  # from the games alone


class Trial(pydantic.BaseModel):
    number: int
    params: dict[str, int | float | str]  # as Optuna drew them
    state: Literal["running", "complete", "pruned", "failed"] = "running"
    scores: list[float] = []  # at each of the rungs that it has reached
    failure: str | None = None


class Journal(pydantic.BaseModel):
    format: int = FORMAT
    #: All that the scores depend on, beside each run's own config. A search goes on only with the same.
    terms: dict[str, Any]
    trials: list[Trial] = []
    #: On fresh seeds, by the run's folder. Text is the cause of a failure.
    finals: dict[str, Score | str] = {}
    recipe_checksum: int | None = None  # of the winner's recipe as it was written

    @classmethod
    def open(cls, path: Path, terms: dict[str, Any]) -> Self:
        terms = without_absolute_paths(terms, path)
        if not path.exists():
            return cls(terms=terms)
        try:
            journal = cls.model_validate_json(path.read_bytes())
        except (OSError, pydantic.ValidationError) as error:
            raise InputError(f"{path} is damaged: {str(error)[:200]}") from error
        if journal.format > FORMAT:
            raise InputError(f"{path} has format {journal.format}, and this Trono reads {FORMAT}")
        for name, had in journal.terms.items():
            if had != terms.get(name):
                raise InputError(
                    f"{path.parent} holds a search with {name}={had}, and its scores cannot be compared "
                    f"with those of {name}={terms.get(name)}; choose another --out"
                )
        return journal

    def save(self, path: Path) -> None:
        write_atomically(path, self.model_dump_json(indent=2) + "\n")
