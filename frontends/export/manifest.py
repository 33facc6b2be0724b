"""What a bundle says about itself."""

import hashlib
from importlib.metadata import version

from ...agents.external.bundle import MODEL_FILE, Counter, Manifest, ModelFile, Port, Source, Wasm
from ...agents.external.bundle_inputs import counter_columns
from ...agents.network_agent import NetworkAgent, get_weights
from ...agents.storage.checkpoint import fingerprint
from ...envs import Game
from ...envs.layout import SIDES
from ...runtime.paths import without_absolute_paths
from .graph import IR_VERSION, OPSET
from .modules import RULES_FILE, portable_of, renames

SAMPLING = (
    "Draw one action with the given probabilities. That is the player that Trono rates under the bundle's "
    "name. Always taking the likeliest action makes another player, which Trono calls top:BUNDLE."
)
SAMPLING_NNUE = (
    "This bot's strength is in its search, which bot.mjs runs. Drawing from the model's probabilities makes "
    "a far weaker player."
)


def describe(agent: NetworkAgent, model: bytes, search: str | None, inputs: dict[str, Port]) -> Manifest:
    """`search` is the method of the bundle's, and None if it holds no rules."""
    game = agent.game
    counters = counter_columns(game)
    network = agent.header.network if agent.header else type(agent.network).__name__
    return Manifest(
        game=game.name,
        rules=game.rules,
        env_version=game.version,
        protocol=game.protocol,
        source=Source(
            agent=without_absolute_paths(agent.label),
            fingerprint=agent.fingerprint or fingerprint(network, get_weights(agent.network)),
            network=network,
            step=agent.step,
            versions={name: version(name) for name in ("trono", "torch")},
        ),
        model=ModelFile(
            file=MODEL_FILE, sha256=hashlib.sha256(model).hexdigest(), ir_version=IR_VERSION, opset=OPSET
        ),
        inputs=inputs,
        outputs=_outputs(game),
        sampling=SAMPLING_NNUE if search == "alphabeta" else SAMPLING,
        board=game.encoding.grid.shape,
        piece_letters=game.piece_letters,
        counters=[Counter(**c._asdict()) for c in counters],
        num_actions=len(game.actions),
        actions={name: _action_indices(game, side) for side, name in enumerate(SIDES)},
        wasm=_wasm(game) if search else None,
        search=search,
    )


def _wasm(game: Game) -> Wasm:
    return Wasm(
        file=RULES_FILE,
        width=game.width,
        max_legal=game.max_legal,
        max_dice=game.max_dice,
        flags=[int(game.rules[rule] == value) for rule, value in portable_of(game).flags],
        start=game.start_state().tolist(),
        endings=list(game.endings),
    )


def plain_inputs(game: Game) -> dict[str, Port]:
    grid = game.encoding.grid
    counters = counter_columns(game)
    meaning = "The entries of `counters`, in their order."
    optional = [f"{c.name} = {c.default}" for c in counters if c.default is not None]
    if optional:
        meaning += (
            f" Those with a default come last and are optional: rows of {len(counters) - len(optional)} "
            f"stand for {', '.join(optional)}."
        )
    return {
        "board": Port(
            type="int32",
            shape=["batch", grid.size],
            meaning=f"The piece codes on a1, b1, ... {grid.names[grid.stride - 1]}, a2, ... "
            f"{grid.names[-1]}, whoever decides. A code is its letter's place in `piece_letters`, and 0 is "
            "an empty square. Counters number the squares in this order, from 0.",
        ),
        "counters": Port(type="int32", shape=["batch", len(counters)], meaning=meaning),
        "mask": Port(
            type="int8",
            shape=["batch", len(game.actions)],
            meaning="1 at each legal action's index, from `actions` for the side that decides, and else 0.",
        ),
    }


def _outputs(game: Game) -> dict[str, Port]:
    return {
        "probabilities": Port(
            type="float32",
            shape=["batch", len(game.actions)],
            meaning="Each action's probability. They sum to 1, and are 0 wherever the mask is.",
        ),
        "value": Port(
            type="float32",
            shape=["batch"],
            meaning="What the side that decides can expect, from -1 for a loss to 1 for a win.",
        ),
    }


def _action_indices(game: Game, side: int) -> dict[str, int]:
    others = {name: index for index, names in renames(game, side).items() for *_, name in names}
    return game.actions.indices[side] | others
