"""Chess's environments beside their peers. It needs the `bench` extra: python benchmarks/chess_envs.py"""

import argparse

import peers

from trono.envs import chess_v0

BATCH_SIZES = (16, 64, 256)  # Pgx compiles for many seconds at each, and neither gains from more


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=2.0, help="for each measurement")
    seconds = parser.parse_args().seconds
    pinning = peers.pin_to_one_core()

    batch, size = peers.best_batch(lambda size: peers.time_batch_env("chess", size, seconds), BATCH_SIZES)
    pgx, pgx_size = peers.best_batch(lambda size: peers.time_pgx("chess", size, seconds), BATCH_SIZES)
    aec = peers.time_aec(chess_v0.env(), seconds)
    print(f"Random legal play with observations and masks, {pinning}; best batch of {BATCH_SIZES}.\n")
    peers.print_table(
        [
            (f"Trono `BatchEnv`, chess, {size} games", batch),
            ("OpenSpiel chess", peers.time_open_spiel("chess", seconds), batch, "10x"),
            (f"Pgx chess, {pgx_size} games", pgx, batch, "25x"),
            ("Trono `chess_v0`", aec),
            ("PettingZoo `chess_v6`", peers.time_pettingzoo("classic/chess-v6", seconds), aec, "10x"),
        ]
    )


if __name__ == "__main__":
    main()
