"""Make a game's shipped bot: `python scripts/ship_champion.py RUN_OR_CHECKPOINT...`.

Several checkpoints are averaged, which makes sense only if they descend from one another. The weights are
stored as float16, which halves the file. Measure the result again for its card.
"""

import argparse
import sys

import numpy as np

from trono.agents.loading import CHAMPIONS, SHIPPED, VARIANT_CHAMPIONS, checkpoint_path, choose_game
from trono.agents.storage.checkpoint import CheckpointHeader, read_header, read_tensors, write_tensors

MAX_BYTES = 5_000_000


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("agents", nargs="+", help="the first one's description is kept")
    parser.add_argument("--name", choices=[*CHAMPIONS, *VARIANT_CHAMPIONS], default=CHAMPIONS[0])
    asked = parser.parse_args()
    game = choose_game(asked.agents)
    sources = [checkpoint_path(agent, game) for agent in asked.agents]
    parts = [read_tensors(source) for source in sources]
    weights = {name: np.mean([part[name] for part in parts], 0).astype(np.float16) for name in parts[0]}
    if (size := sum(array.nbytes for array in weights.values())) > MAX_BYTES:
        sys.exit(f"error: the weights take {size:,} bytes, and a shipped bot may have {MAX_BYTES:,}")
    target = SHIPPED / f"{game.name}-{asked.name}.safetensors"
    write_tensors(target, read_header(sources[0], CheckpointHeader), weights)
    print(f"{target}: {target.stat().st_size:,} bytes")


if __name__ == "__main__":
    main()
