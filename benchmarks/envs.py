"""Throne's environments beside their peers. It needs the `bench` extra: python benchmarks/envs.py"""

import argparse
from pathlib import Path

import peer_pufferlib
import peers

from trono.envs import throne_v0


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=1.0, help="for each measurement")
    parser.add_argument("--pufferlib", type=Path, metavar="FOLDER", help="see peer_pufferlib.py")
    asked = parser.parse_args()
    seconds = asked.seconds
    pinning = peers.pin_to_one_core()

    batch, size = peers.best_batch(lambda size: peers.time_batch_env("throne", size, seconds))
    pgx, pgx_size = peers.best_batch(lambda size: peers.time_pgx("backgammon", size, seconds))
    aec = peers.time_aec(throne_v0.env(), seconds)
    connect_four = peers.time_pettingzoo("classic/connect_four-v3", seconds)
    puffers = peer_pufferlib.rows(asked.pufferlib, seconds) if asked.pufferlib else []
    print(f"Random legal play with observations and masks, {pinning}; best batch of {peers.BATCH_SIZES}.\n")
    peers.print_table(
        [
            (f"Trono `BatchEnv`, Throne, {size} games", batch),
            ("OpenSpiel backgammon", peers.time_open_spiel("backgammon", seconds), batch, "10x"),
            (f"Pgx backgammon, {pgx_size} games", pgx, batch, "5x"),
            ("Trono `throne_v0`", aec),
            ("PettingZoo `connect_four_v3`", connect_four, aec, "4x"),
        ]
    )
    if puffers:
        print("\nPufferLib has no masks, and a step of its board games includes a scripted reply.\n")
        peers.print_table([(name, speed, batch, "") for name, speed in puffers])


if __name__ == "__main__":
    main()
