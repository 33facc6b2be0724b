"""Methods that `methods.py` compares with ours."""

import numpy as np
import torch
from torch import nn

from trono.envs.layout import SQUARES, sign
from trono.networks.cpu import features
from trono.networks.cpu.rectified import relu_linear
from trono.networks.cpu.sparse import ScoreActions, SumRows
from trono.networks.relational import Relational, _by_frame
from trono.training import SelfPlayPPO
from trono.training.selfplay.collector import sample_policy
from trono.training.selfplay.league import Member


class Bursts(SelfPlayPPO):
    """Between rollouts, 3% of the games play six random actions."""

    def train(self, rollout):
        super().train(rollout)
        game, games, rng = self.game, self.games, self.generator("bursts")
        rows = np.flatnonzero(rng.random(self.n_envs) < 0.03)
        games.regular[rows] = False
        for _ in range(6):
            legal = game.legal(games.states[rows])
            actions = legal.actions[np.arange(len(rows)), rng.integers(legal.counts)].astype(np.int64)
            after = game.apply(games.states[rows], actions, game.roll(len(rows), rng))
            rows = rows[going := ~game.finished(after)]
            games.states[rows] = after[going]


class Exploiters(SelfPlayPPO):
    """At 40% and 70% of a run, a White trains against a frozen copy for a tenth, and joins the league."""

    def train(self, rollout):
        super().train(rollout)
        count = len(self.league.members)
        if count < 2 and self.progress > (0.4, 0.7)[count]:
            league = {"opponents": [self], "league_share": 1, "league_size": 0, "learner_side": "white"}
            gentle = {"curriculum_timesteps": 0, "learning_rate": 1e-3, "ent_coef": 0.03}
            exploiter = SelfPlayPPO(self.game, init=self, seed=self.seed + 1, threads=1, **league, **gentle)
            exploiter.learn(max_minutes=self.config["max_minutes"] / 10)
            self.league.members[count] = Member(exploiter.as_agent(), step=self.num_timesteps)
            self.league_share = 0.2


class WithQ(Relational):
    def __init__(self, game):
        super().__init__(game)
        self.q_heads = nn.Linear(64, 128)
        self.q_heads.weight.data[64:] *= 0.1

    def forward_states(self, states, legal):
        count, view = len(states), self.planes.view(states)
        frames = view.scalars[:, 0].astype(np.int64)
        boards, foci = np.empty((count, features.CELLS), np.uint8), np.empty(count, np.int64)
        features.read_boards(self.tables, view.pieces, frames, self.focus_code, boards, foci)
        ids, counts = np.empty((count, 2 * SQUARES + 1), np.int32), np.empty(count, np.int16)
        features.list_pieces(self.tables, boards, view.marks, frames, foci, ids, counts)
        hidden = relu_linear(self.scalars, torch.from_numpy(_by_frame(view.scalars, frames))).add_(
            SumRows.apply(self.pieces, ids, counts)
        )
        for layer in list(self.body)[1::2]:
            hidden = relu_linear(layer, hidden)
        value = self.value(hidden.relu()) * torch.from_numpy(sign(frames))
        if legal is None:
            return None, value
        pairs = legal.counts.sum()
        ids, fresh = np.empty((pairs, features.ACTION_FEATURES), np.int32), np.empty(pairs, bool)
        features.list_actions(self.tables, boards, frames, foci, *legal, ids, fresh)
        logits, gains = (
            ScoreActions.apply(relu_linear(head, hidden), self.actions, ids, fresh, legal)
            for head in (self.heads, self.q_heads)
        )
        return logits, value, {"gains": 0.1 * gains}


class Klent(SelfPlayPPO):
    class Settings(SelfPlayPPO.Settings):
        alpha: float = 0.003
        alpha_final_scale: float = 0.2
        beta: float = 0.03
        q_coef: float = 30.0

    def choose_actions(self, states, legal, outputs, rng):
        logits = (outputs.extras["gains"] + self.beta * outputs.logits) / (self.current("alpha") + self.beta)
        actions, log_probs = sample_policy(logits, legal, rng)
        target = np.zeros((len(states), self.game.max_legal), np.float32)
        target[:, : logits.shape[1]] = logits.softmax(1)
        return actions, {"log_probs": log_probs, "target": target}

    def loss(self, batch):
        outputs = self.forward(batch)
        target = batch.extras["target"][:, : outputs.logits.shape[1]]
        gains = outputs.extras["gains"]
        taken = gains.gather(1, batch.slots[:, None])[:, 0] - (target * gains).sum(1)
        policy_loss = -(target * outputs.logits.log_softmax(1)).sum(1).mean()
        error = outputs.values - batch.returns
        return (
            policy_loss
            + self.vf_coef * error.square().mean()
            + self.q_coef * (taken + error.detach()).square().mean()
        )
