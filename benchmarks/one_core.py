"""Jobs that each get a core to themselves, and the plot of what they reach against CPU time."""

import concurrent.futures
import json
import multiprocessing
import os
import time

import numpy as np


def timed_run(recipe, config, seconds, out):
    """A run of that length, and the CPU seconds that it took. Its kernels are compiled before the clock."""
    from trono.training import train

    config = config | {"eval_games": 0}
    train(recipe, config | {"total_timesteps": 1}, out=out / "warm")
    began = time.process_time()
    run = train(recipe, config | {"max_minutes": seconds / 60}, out=out / "run")
    return run, time.process_time() - began


def on_one_core(cores, file, work, *arguments):
    core = cores.get()
    try:
        os.sched_setaffinity(0, {core})
        os.environ["JAX_PLATFORMS"] = "cpu"
        file.write_text(json.dumps(work(*arguments)))
    finally:
        cores.put(core)


def results(folder, jobs):
    """Each job is a function and its arguments. It has a fresh process, and a core to itself."""
    context = multiprocessing.get_context("spawn")
    names = (
        "".join(letter for letter in f"{work.__name__}{rest}" if letter.isalnum() or letter in ".,")
        for work, *rest in jobs
    )
    files = [folder / f"{name}.json" for name in names]
    usable = sorted(os.sched_getaffinity(0))
    with (
        context.Manager() as manager,
        concurrent.futures.ProcessPoolExecutor(len(usable), context, max_tasks_per_child=1) as pool,
    ):
        cores = manager.Queue()
        for core in usable:
            cores.put(core)
        waiting = [
            pool.submit(on_one_core, cores, file, *job)
            for file, job in zip(files, jobs, strict=True)
            if not file.exists()
        ]
        for future in waiting:
            future.result()
    return [json.loads(file.read_text()) for file in files]


def plot(curves, file, **labels):
    """Each curve has the shape `(seeds, points, 2)`, of seconds and a measure. Its band spans the seeds."""
    from matplotlib.figure import Figure

    axes = (figure := Figure((6.4, 3.8), layout="constrained")).subplots()
    for name, runs in curves.items():
        seconds, measures = np.moveaxis(runs, 2, 0)
        [line] = axes.plot(seconds.mean(0), measures.mean(0), marker=".", label=name)
        axes.fill_between(
            seconds.mean(0),
            measures.min(0),
            measures.max(0),
            color=line.get_color(),
            alpha=0.2,
        )
    axes.set(xscale="log", xlabel="CPU seconds", **labels)
    axes.grid(alpha=0.3)
    axes.legend()
    figure.savefig(file, dpi=130)
