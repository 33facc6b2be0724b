"""The main effect of each factor of a grid: what its value is worth, averaged over the other factors."""

from collections.abc import Iterator, Mapping, Sequence

from ...arena import Standings
from ...arena.stats.groups import Contrast, GroupDifference
from .grid import Setting


def main_effects(
    standings: Standings, settings: Sequence[Setting], runs: Mapping[str, list[str]], baseline: Setting | None
) -> list[GroupDifference]:
    """Each value of a factor over the `baseline`'s, or else over its first. `runs` go by settings' labels.

    The unit is the seed, since the runs that share one begin with the same weights, and may share its luck.
    """
    levels: dict[str, set[str]] = {}
    for setting in settings:
        for key, level in setting.levels.items():
            levels.setdefault(key, set()).add(level)
    factors = [key for key in levels if len(levels[key]) > 1]
    if len(factors) < 2 or len(runs[settings[0].label]) < 2:
        return []
    contrasts: list[Contrast] = []
    for factor in factors:
        concerned = [one for one in settings if factor in one.levels]  # an algorithm may lack the key
        reference = baseline if baseline and baseline in concerned else concerned[0]
        contrasts += _contrasts(factor, concerned, runs, reference)
    return standings.compare(contrasts)


def _contrasts(
    factor: str, settings: Sequence[Setting], runs: Mapping[str, list[str]], reference: Setting
) -> Iterator[Contrast]:
    # By the factor's value, and then by those of all other factors.
    cells: dict[str, dict[tuple[str, ...], Setting]] = {}
    for setting in settings:
        others = tuple(level for key, level in setting.levels.items() if key != factor)
        cells.setdefault(setting.levels[factor], {})[others] = setting
    references = cells.pop(reference.levels[factor])

    def by_seed(chosen: list[Setting]) -> list[tuple[str, ...]]:
        return list(zip(*(runs[setting.label] for setting in chosen), strict=True))

    for alternatives in cells.values():
        shared = [others for others in alternatives if others in references]  # a failed setting leaves a gap
        if shared:
            yield Contrast(
                a=alternatives[shared[0]].level_labels[factor],
                b=reference.level_labels[factor],
                seeds_of_a=by_seed([alternatives[others] for others in shared]),
                seeds_of_b=by_seed([references[others] for others in shared]),
            )
