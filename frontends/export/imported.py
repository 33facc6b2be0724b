"""The model and the files of a game from another library. They take that library's observation and mask."""

import json
from string import Template
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from ...agents.external.bundle import Manifest, Port
from ...agents.external.bundle_inputs import model_inputs
from ...agents.policy import PolicyAgent
from ...envs.adapters.imported import ImportedGame
from ...envs.adapters.stored_planes import StoredPlanes
from ...envs.layout import PLAYER, Array
from .checking import PLAIN_VECTORS, TOLERANCE
from .graph import Masked, to_onnx
from .package import STATIC, port_rows


class ObservationPlayer(nn.Module):
    """From the library's observation and a mask to probabilities and a value."""

    def __init__(self, planes: StoredPlanes, network: nn.Module, side_weights: Array | None) -> None:
        super().__init__()
        self.planes = planes
        self.masked = Masked(network)
        self.side_weights = None if side_weights is None else torch.tensor(side_weights, dtype=torch.float32)

    def forward(
        self, observation: Tensor, mask: Tensor, player: Tensor | None = None
    ) -> tuple[Tensor, Tensor]:
        rows, columns, _ = self.planes.shape
        if self.planes.planes_first:
            seen = observation.reshape(-1, self.planes.own_planes, rows, columns).permute(0, 2, 3, 1)
        else:
            seen = observation.reshape(-1, rows, columns, self.planes.own_planes)
        if self.side_weights is not None:
            player = seen.sum((1, 2)) @ self.side_weights[:-1] + self.side_weights[-1] > 0.5
        if player is not None:
            seen = torch.cat([seen, player.float()[:, None, None, None].expand(-1, rows, columns, 1)], 3)
        return self.masked(seen, mask)


def find_side_weights(planes: StoredPlanes, states: Array) -> Array | None:
    """Weights of each plane's sum, and a bias, that give who decides in all of `states`, if there are any.

    Most observations say so, if only by the number of stones. Then a caller need not.
    """
    sums = planes.observe(states)[..., : planes.own_planes].sum((1, 2), dtype=np.float64)
    terms = np.column_stack([sums, np.ones(len(states))])
    # Fitted on one half, so that the other can tell a rule from a fit.
    weights = np.linalg.lstsq(terms[::2], states[::2, PLAYER], rcond=None)[0]
    return weights if np.allclose(terms @ weights, states[:, PLAYER], atol=1e-6) else None


def build_model(game: ImportedGame, network: nn.Module, states: Array) -> tuple[bytes, dict[str, Port]]:
    """The content of one ONNX file, and its inputs. `states` are from real games."""
    planes = game.encoding
    side_weights = find_side_weights(planes, states) if planes.same_for_both else None
    ports = {
        "observation": Port(
            type="float32",
            shape=["batch", *planes.own_shape],
            meaning=f"{game.observation_source}, for whoever decides.",
        ),
        "mask": Port(
            type="int8",
            shape=["batch", len(game.actions)],
            meaning="1 at each legal action's index, and else 0.",
        ),
    }
    if planes.same_for_both and side_weights is None:
        meaning = "Who decides, 0 or 1, which this game's observation does not show."
        ports["player"] = Port(type="int32", shape=["batch"], meaning=meaning)
    examples = game.start_states(3)  # a batch of 1 would become a constant
    inputs = model_inputs(game, list(ports), examples, game.legal(examples))
    return to_onnx(ObservationPlayer(planes, network, side_weights), inputs, type(network).__name__), ports


def other_files(agent: PolicyAgent, manifest: Manifest, states: Array) -> dict[str, str]:
    """Its README, and cases for checking a caller."""
    game = agent.game
    states = states[:PLAIN_VECTORS]
    legal = game.legal(states)
    probabilities, values = agent.evaluate_states(states, legal)
    columns: dict[str, Any] = model_inputs(game, list(manifest.inputs), states, legal)
    columns |= {"probabilities": legal.spread(probabilities, len(game.actions)), "value": values}
    cases = []
    for row, state in enumerate(states):
        indices = legal.actions[row, : legal.counts[row]].tolist()
        names = {game.action_name(state, index): index for index in indices}
        numbers = {name: column[row].tolist() for name, column in columns.items()}
        cases.append({"position": game.format_state(state), "actions": names} | numbers)
    readme = Template((STATIC / "readme" / "imported.md").read_text(encoding="utf-8")).substitute(
        game=manifest.game,
        agent=manifest.source.agent,
        fingerprint=manifest.source.fingerprint,
        ports=port_rows(manifest),
        sampling=manifest.sampling,
    )
    return {
        "README.md": readme,
        "vectors.json": json.dumps({"tolerance": TOLERANCE, "vectors": cases}) + "\n",
    }
