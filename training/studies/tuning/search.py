"""`trono tune`: trials that are pruned as they go, a final on fresh seeds, and the winner as a recipe."""

import zlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ....agents.loading import AgentLike
from ....agents.shipping import ship_agents
from ....arena.games.referee import MAX_GAMES
from ....arena.games.roster import label_of
from ....runtime.errors import TronoError, import_extra
from ....runtime.executor import open_executor
from ....runtime.files import PathLike, would_be_lost, write_atomically
from ....runtime.notices import notify
from ....runtime.seeds import derive_seed
from ....runtime.values import whole_number
from ....runtime.yaml import format_yaml
from ...runs.config import ROLES, Config, find_algorithm
from ...runs.folders import hold
from ...runs.objects import changes_of
from ...runs.plan import Plan
from ...runs.planning import MAY_CHANGE, plan_run
from ...runs.recipes import BUDGET, Source, read_recipe
from ...runs.writing import tell_of_code
from ...settings import SettingError
from ..dispatch import Dispatcher, Job, align, study_folder, usual_workers
from .objective import Objective
from .ranges import Interval, Space, parse_space
from .result import Finalist, Tuning, finalist_label, rank_finalists
from .sampling import next_trial, should_prune
from .trials import RUNGS, Journal, Score, Trial

MAX_TRIALS = 2000  # and the finals' seeds begin after theirs
#: Of every run of a search, unless the user says otherwise. Only its scored checkpoints are kept.
_RUN_KEYS = {"threads": 1, "eval_games": 0, "checkpoint_interval": 10**15}
_MAY_CHANGE = set(MAY_CHANGE) - set(BUDGET)


def tune(
    config: Source,
    space: Mapping[str, Any] | Iterable[str],
    *,
    trials: int = 20,
    against: Sequence[AgentLike] | AgentLike | None = None,
    judge: AgentLike | None = None,
    games: int = 1000,
    finalists: int = 2,
    seeds: int = 3,
    out: PathLike | None = None,
    force: bool = False,
    workers: int | None = None,
    ray: str | None = None,
    progress: bool = False,
    trust_code: bool = False,
) -> Tuning:
    """Search for the settings that score best against fixed opponents. It needs the extra `tune`.

    Calling it again goes on where it stopped, and may add trials, finalists or seeds.

    Args:
        config: A recipe's name, a YAML file, or a mapping of config keys.
        space: For each key a range such as `"loguniform(1e-4,1e-2)"`, a list to choose from, or one value.
        trials: How many to try in all.
        against: The opponents. By default `greedy`, and in a game with dice its champion too.
        judge: An agent whose values take the luck of the dice out. By default each run's own do.
        games: The games against each opponent, each time that a run is scored.
        finalists: How many of the best trials are trained again, beside the recipe as it is given.
        seeds: The fresh seeds for each of those.
        out: The folder of the runs, by default `checkpoints/tune-RECIPE`.
        force: Replace a `best.yaml` that has been edited.
        workers: The runs at a time, by default one for each core.
        ray: The address of a Ray cluster, or `"local"`.
        progress: Report each score on standard error.
        trust_code: Let a stored run or agent run the code that it names.

    Returns:
        The trials, the finalists' scores on fresh seeds, and the file of the winner's recipe.
    """
    import_extra("optuna", "tune")
    trials = whole_number("trials", trials, 1, MAX_TRIALS)
    finalists = whole_number("finalists", finalists, 1, 100)
    seeds = whole_number("seeds", seeds, 2, 100)
    games = whole_number("games", games, 2, MAX_GAMES)
    ranges, fixed = parse_space(space)
    planner = _Planner(config, fixed, study_folder("tune", config, out), trust_code)
    ranges, example = planner.check(ranges)
    objective = Objective.of(example.load_game(), against, judge, games)
    terms = {key: value for key, value in example.config.as_dict().items() if key not in _MAY_CHANGE}
    terms = {"ranges": {key: str(one) for key, one in ranges.items()}} | terms
    terms |= objective.identify(example.loader())
    workers = usual_workers([example]) if workers is None else workers
    tell_of_code([example], "each run's code folder", stacklevel=2)

    with hold(planner.root):
        search = _Search(planner, ranges, objective, terms, example.config.seed, progress)
        search.check_recipe(force)
        with open_executor(workers, ray, example.config.device) as executor:
            ship_agents(executor, [*objective.opponents, objective.judge])
            dispatcher = Dispatcher(executor)
            search.run_trials(dispatcher, trials)
            ranking, failures = search.run_finals(dispatcher, finalists, seeds)
        search.write_recipe(ranking[0])
    opponents = list(map(label_of, objective.opponents))
    return Tuning(str(search.recipe), ranking, search.journal.trials, opponents, ranges, failures)


@dataclass(frozen=True)
class _Planner:
    source: Source
    fixed: dict[str, Any]
    root: Path
    trust_code: bool

    def plan(self, values: Mapping[str, Any], folder: str, run_keys: Mapping[str, Any] = _RUN_KEYS) -> Plan:
        changes = {**run_keys, **self.fixed, **values}
        return plan_run(self.source, changes, self.root / folder, True, self.trust_code, as_new=True)

    def check(self, space: Space) -> tuple[Space, Plan]:
        """Try both ends of every range. Returns the ranges as their keys need them, and a plan like any."""
        usual = {key: one.extremes[-1] for key, one in space.items()}
        example = self.plan(usual, "example")
        example.build()  # only a network knows its own keywords
        config = example.config
        typed_keys = (
            Config.model_fields | find_algorithm(config.algorithm, example.codes).Settings.model_fields
        )
        checked = dict(space)
        for key, one in space.items():
            for value in one.extremes:
                self.plan(usual | {key: value}, "example")
            if isinstance(one, Interval) and key in typed_keys and type(getattr(config, key)) is int:
                checked[key] = one.as_whole()
        return checked, example


class _Search:
    def __init__(
        self,
        planner: _Planner,
        space: Space,
        objective: Objective,
        terms: dict[str, Any],
        seed: int,
        progress: bool,
    ) -> None:
        self.recipe = planner.root / "best.yaml"
        self._file = planner.root / "trials.json"
        self.journal = Journal.open(self._file, terms)
        self._planner = planner
        self._space = space
        self._objective = objective
        self._seed = seed
        self._progress = progress
        self._earlier: list[Plan] = []  # a run that has begun, whose code and agents the new ones take

    def check_recipe(self, force: bool) -> None:
        is_ours = (
            not self.recipe.exists() or zlib.crc32(self.recipe.read_bytes()) == self.journal.recipe_checksum
        )
        if not (is_ours or force):
            raise would_be_lost(self.recipe, "is not the recipe as Trono wrote it")

    def run_trials(self, dispatcher: Dispatcher, count: int) -> None:
        trials = self.journal.trials
        waiting = [trial for trial in trials if trial.state == "running"]
        under_way: dict[Path, Trial] = {}
        plans: dict[int, Plan] = {}
        begun = next((trial for trial in trials if trial.scores), None)
        if begun:
            self._earlier = [self._plan_trial(begun)]
        # All trials meet the same dice, which makes their scores easier to compare.
        objective = self._objective._replace(seed=derive_seed(self._seed, "trials"))
        while waiting or dispatcher.is_busy or len(trials) < count:
            if dispatcher.has_room and (waiting or len(trials) < count):
                trial = waiting.pop(0) if waiting else self._new_trial()
                try:
                    plan = plans[trial.number] = plans.get(trial.number) or self._plan_trial(trial)
                except SettingError as error:  # each value is sound, but these do not go together
                    self._note(trial, None, str(error))
                    continue
                under_way[plan.folder.path] = trial
                dispatcher.start(Job(plan, RUNGS[len(trial.scores)], objective.score))
            else:
                done = dispatcher.next_done()
                trial = under_way.pop(done.job.plan.folder.path)
                self._note(trial, done.result, done.failure)
                waiting += [trial] * (trial.state == "running")

    def run_finals(
        self, dispatcher: Dispatcher, count: int, seeds: int
    ) -> tuple[list[Finalist], dict[str, str]]:
        """The best trials and the recipe as given, each on the same new seeds, and with new dice.

        Returns their ranking, and why each of those failed that is not in it.
        """
        trials = self.journal.trials
        complete = sorted((one for one in trials if one.state == "complete"), key=lambda one: -one.scores[-1])
        if not complete:
            raise TronoError(f"all {len(trials)} trials failed; the first: {trials[0].failure}")
        entries: list[Trial | None] = [*complete[:count], None]
        finals = self.journal.finals
        jobs = {}
        for entry in entries:
            for number, folder in enumerate(_final_folders(entry, seeds)):
                seed = self._seed + MAX_TRIALS + number
                try:
                    if folder not in finals:
                        objective = self._objective._replace(seed=derive_seed(seed, "finals"))
                        jobs[folder] = Job(self._plan(entry, seed, folder), 1.0, objective.score)
                except SettingError as error:  # the recipe as given may need a key that is tuned
                    finals[folder] = str(error)
        for done in dispatcher.run_all(jobs.values()):
            folder = done.job.plan.folder.path.relative_to(self._planner.root).as_posix()
            finals[folder] = done.failure or done.result
            self.journal.save(self._file)
            self._tell(f"{folder}: {done.failure or f'{done.result.mean:.1%}'}")
        scored: list[tuple[Trial | None, list[Score]]] = []
        failures = {}
        for entry in entries:
            results = [finals[folder] for folder in _final_folders(entry, seeds)]
            failure = next((result for result in results if isinstance(result, str)), None)
            if failure is None:
                scored.append((entry, [result for result in results if isinstance(result, Score)]))
            else:  # the seeds that were spared would flatter it
                failures[finalist_label(entry.number if entry else None)] = failure
        if not scored:
            first = next(iter(failures.values()))
            raise TronoError(f"every finalist failed on a fresh seed; the first: {first}")
        return rank_finalists(scored), failures

    def write_recipe(self, winner: Finalist) -> None:
        """It states every key, so that it trains alike when the recipe that it came from is retuned."""
        planner = self._planner
        values = self._values(None if winner.trial is None else self.journal.trials[winner.trial])
        keys = planner.plan(values, "example", run_keys={}).config.as_dict()
        # A run names the user's code as it lies in that run's folder, and a recipe as the user did.
        given, _ = changes_of(planner.source, planner.fixed | values)
        recipe = read_recipe(planner.source).values if isinstance(planner.source, str | Path) else {}
        keys |= {
            role: name for role, name in (recipe | given).items() if role in ROLES and isinstance(name, str)
        }
        tuned = ", ".join(self._space)
        content = f"# From trono tune, which searched {tuned}: {winner.label}.\n{format_yaml(keys)}".encode()
        self.journal.recipe_checksum = zlib.crc32(content)
        write_atomically(self.recipe, content)
        self.journal.save(self._file)

    def _new_trial(self) -> Trial:
        trial = next_trial(self._space, self.journal.trials, self._seed)
        self.journal.trials.append(trial)
        self.journal.save(self._file)
        return trial

    def _note(self, trial: Trial, score: Score | None, failure: str | None) -> None:
        if score is None:
            trial.state = "failed"
            trial.failure = failure
        else:
            trial.scores.append(score.mean)
            if len(trial.scores) == len(RUNGS):
                trial.state = "complete"
            elif should_prune(self._space, self.journal.trials, trial):
                trial.state = "pruned"
        self.journal.save(self._file)
        if trial.state != "running":
            values = " ".join(f"{key}={value}" for key, value in trial.params.items())
            outcome = failure or f"{trial.scores[-1]:.1%} at {RUNGS[len(trial.scores) - 1]:.0%} of its budget"
            self._tell(f"Trial {trial.number} ({values}) {trial.state}: {outcome}")

    def _plan_trial(self, trial: Trial) -> Plan:
        return self._plan(trial, self._seed + trial.number, f"trials/{trial.number}")

    def _plan(self, trial: Trial | None, seed: int, folder: str) -> Plan:
        plan = self._planner.plan(self._values(trial) | {"seed": seed}, folder)
        return align([*self._earlier, plan])[-1]

    def _values(self, trial: Trial | None) -> dict[str, Any]:
        return {
            key: self._space[key].value_of(drawn) for key, drawn in (trial.params if trial else {}).items()
        }

    def _tell(self, line: str) -> None:
        if self._progress:
            notify(line)


def _final_folders(trial: Trial | None, seeds: int) -> list[str]:
    name = "as-given" if trial is None else f"trial-{trial.number}"
    return [f"finals/{name}/run-{number}" for number in range(seeds)]
