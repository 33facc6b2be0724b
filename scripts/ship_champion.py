"""Make a checkpoint its game's shipped bot: `python scripts/ship_champion.py RUN_OR_CHECKPOINT`.

The weights are stored as float16, which halves the file. Measure the result again for its card.
"""

import argparse
import sys

import numpy as np

from trono.agents.checkpoint import CheckpointHeader, read_header, read_tensors, write_tensors
from trono.agents.loading import SHIPPED, checkpoint_path, choose_game, frozen_name

MAX_BYTES = 5_000_000


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("agent")
    agent = parser.parse_args().agent
    game = choose_game([agent])
    source = checkpoint_path(agent, game)
    weights = {name: array.astype(np.float16) for name, array in read_tensors(source).items()}
    if (size := sum(array.nbytes for array in weights.values())) > MAX_BYTES:
        sys.exit(f"error: the weights take {size:,} bytes, and a shipped bot may have {MAX_BYTES:,}")
    target = SHIPPED / f"{game.name}-{frozen_name('champion')}.safetensors"
    write_tensors(target, read_header(source, CheckpointHeader), weights)
    print(f"{target}: {target.stat().st_size:,} bytes")


if __name__ == "__main__":
    main()
