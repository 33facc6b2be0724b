"""What a run stores as it goes: checkpoints, the state to resume from, TensorBoard events and ratings."""

import json
import shutil
import time
import warnings
from contextlib import closing

from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.logger import Logger

from ...agents.baselines import default_anchor
from ...agents.network_agent import NetworkAgent
from ...agents.search.alphabeta.nnue_agent import with_search
from ...arena import Standings, match
from ...runtime.errors import TronoError, TronoWarning
from ...runtime.files import write_atomically
from ...runtime.paths import without_absolute_paths
from ..sb3 import SelfPlayAlgorithm
from .closing import closing_tournament
from .events import Events
from .plan import Plan
from .resume import save_resume
from .writing import write_start

CHECKPOINTS = 10  # in a run that sets no interval
RESUME_SECONDS = 120  # the work that a crash can lose, however rare checkpoints are
SAVING_SHARE = 0.02  # the most of a run's time for that, which a buffer of gigabytes would exceed


class Checkpointer(BaseCallback):
    """Saves between rollouts, where the state of training is whole."""

    def __init__(self, plan: Plan, learner: SelfPlayAlgorithm) -> None:
        super().__init__()
        self.plan = plan
        self.folder = plan.folder
        self.config = plan.config
        self.learner = learner
        self._anchor = default_anchor(learner.game)
        self._events: Events | None = None

    def close(self) -> None:
        if self._events:
            self._events.close()

    def _on_training_start(self) -> None:
        write_start(self.plan, self.learner)
        if not self.folder.resume.exists():
            save_resume(self.folder.resume, self.learner)
        self._events = Events(self.folder.events, self.learner.num_timesteps)
        self.learner.set_logger(Logger(str(self.folder.events), [self._events]))
        self._stage = self._current_stage()
        self._resume_due = self.learner.seconds + RESUME_SECONDS
        self._first_step = self.learner.num_timesteps

    def _on_rollout_start(self) -> None:
        if self._current_stage() > self._stage:
            self.save_checkpoint()
        elif self.learner.seconds > self._resume_due:
            self._save_resume()

    def _on_step(self) -> bool:
        return True

    def save_checkpoint(self) -> None:
        learner = self.learner
        self._stage = self._current_stage()
        path = self.folder.checkpoint(learner.num_timesteps)
        if learner.num_timesteps == self._first_step and (path.exists() or not learner.num_timesteps):
            return
        self.save_weights()
        self._save_resume()
        if self.config.eval_games:
            player = with_search(NetworkAgent(learner.game, learner.saved_policy))
            result = match(
                player, self._anchor, game=learner.game, games=self.config.eval_games, seed=learner.seed
            )
            for name in ("elo", "score", "score_as_white", "score_as_black"):
                self.logger.record(f"eval/{name}_vs_{self._anchor}", getattr(result, name))
            learner.latest_figures.update(self.logger.name_to_value)
            self.logger.dump(learner.num_timesteps)

    def save_weights(self) -> None:
        self._prepare_to_save()
        self.learner.save(self.folder.checkpoint(self.learner.num_timesteps))

    def rate_checkpoints(self, ray: str | None, progress: bool) -> Standings:
        folder = self.folder
        standings = closing_tournament(self.plan, self.learner.game, ray, progress)
        ratings = without_absolute_paths(standings.to_json(), folder.ratings)
        write_atomically(folder.ratings, json.dumps(ratings, indent=2) + "\n")
        # A later tournament changes every rating, so these events replace the earlier ones.
        shutil.rmtree(folder.events / "ratings", ignore_errors=True)
        with closing(Events(folder.events / "ratings", 0)) as events:
            for step, elo in sorted(folder.elo_by_step().items()):
                events.write({"eval/elo": elo}, {"eval/elo": None}, step)
        return standings

    def _prepare_to_save(self) -> None:
        if not all(weight.isfinite().all() for weight in self.learner.policy.parameters()):
            step = self.learner.num_timesteps
            raise TronoError(f"at step {step:,} the weights hold NaN or infinity; the last good save is kept")
        if not self.folder.config.exists():
            message = (
                f"{self.folder.path} has been moved or deleted; the run goes on in a new folder of that name"
            )
            warnings.warn(message, TronoWarning, 2)
            write_start(self.plan, self.learner)

    def _save_resume(self) -> None:
        self._prepare_to_save()
        began = time.perf_counter()
        save_resume(self.folder.resume, self.learner)
        took = time.perf_counter() - began
        self._resume_due = self.learner.seconds + max(RESUME_SECONDS, took / SAVING_SHARE)

    def _current_stage(self) -> int:
        if self.config.checkpoint_interval:
            return self.learner.num_timesteps // self.config.checkpoint_interval
        return int(CHECKPOINTS * self.learner.progress)
