"""The site's reference pages: each command's help, and the docstrings of the public names."""

import importlib
import inspect
import json

from typer.testing import CliRunner

from trono.cli import COMMANDS, app

#: By page, its title, and the modules whose public names it shows.
MODULES = {
    "training": ("Training", ["training"]),
    "arena": ("Matches, ratings and records", ["arena"]),
    "agents": ("Agents", ["agents"]),
    "envs": ("Games and environments", ["envs"]),
    "authoring": ("Writing a game", ["envs.authoring"]),
    "others": (
        "Export, layers, Ray and errors",
        ["frontends.export", "networks", "envs.open_spiel", "runtime.cluster", "runtime"],
    ),
}
#: What those functions return, and what their results hold.
RESULTS = {
    "training": [
        "training.runs.result.Run",
        "training.studies.comparison.Comparison",
        "training.studies.tuning.result.Tuning",
        "training.studies.tuning.result.Finalist",
    ],
    "arena": [
        "arena.standings.Rating",
        "arena.stats.groups.GroupRating",
        "arena.stats.groups.GroupDifference",
    ],
}
#: A class is shown with these members, where its others are for Trono's own use.
MEMBERS = {
    "Game": """name options width endings actions encoding max_legal start parse position with_rules
        start_states legal roll dice_needed apply transitions observe legal_in players finished results
        heuristic greedy winning_actions""",
    "Position": """game state player outcome legal_actions legal_indices action_mask observation piece_at
        action_index action_name dice_needed roll play transitions""",
    "Legal": "actions counts mask spread sample",
    "Agent": "act choose values probabilities spawn close",
    "SearchAgent": "search",
    "Solution": "value positions best_actions save",
    "SelfPlayAlgorithm": """learn save load predict as_agent train choose_actions complete_rollout run_network
        state_values measure_luck compute_gradients apply_gradients generator tensor current progress
        saved_policy state_dict load_state_dict""",
    "SelfPlayPPO": "compute_advantages surrogate_objective loss forward",
    "AlphaZero": "compute_returns loss",
    "Imitation": "loss held_out_figures",
    "ReplayBuffer": "add sample",
    "MatchResult": """games wins draws losses score score_as_white score_as_black low high interval raw_score
        elo elo_low elo_high chance_better white_advantage notes to_json""",
    "Standings": "ratings groups group_differences pairings chance_better notes to_json to_csv to_pgn",
    "Record": "start actions dice white black result tags game positions to_line from_line",
    **dict.fromkeys(
        ["SelfPlayNNUE", "VsBotVecEnv", "Sprt", "Encoding", "Grid", "Option", "PatternTables", "ReluLinear"],
        "",
    ),
}
LINKS = {
    "SelfPlayAlgorithm": "training.md#every-algorithm",
    "SelfPlayPPO": "training.md#ppo",
    "AlphaZero": "alphazero.md#keys",
    "SelfPlayNNUE": "nnue.md#keys",
    "Imitation": "imitation.md#keys",
}


def public_names(module):
    """Functions first, then classes, and then constants."""
    found = importlib.import_module(f"trono.{module}")
    values = {name: getattr(found, name) for name in found.__all__}
    return dict(sorted(values.items(), key=lambda item: (not callable(item[1]), item[0][0].isupper())))


def pages():
    found = {"reference/commands.md": commands()}
    shown = set()
    for page, (title, modules) in MODULES.items():
        parts = [f"# {title}"]
        for module in modules:
            parts.append(f"## `trono.{module}`")
            for name, value in public_names(module).items():
                if name not in shown:
                    shown.add(name)
                    parts.append(entry(f"trono.{module}.{name}", value))
        if page in RESULTS:
            parts += ["## Results", *(entry(f"trono.{path}") for path in RESULTS[page])]
        found[f"reference/{page}.md"] = "\n\n".join(parts) + "\n"
    return found


def entry(path, value=None):
    name = path.rpartition(".")[2]
    options = {"heading_level": 3, "show_if_no_docstring": "true"}
    if name in MEMBERS:
        members = MEMBERS[name].split()
        options |= {"members": json.dumps(members or False), "inherited_members": json.dumps(bool(members))}
    else:
        options["filters"] = '["!^_", "!^(join|take|of|filtered|from_mask)$"]'
    if inspect.isfunction(value) and value.__module__ == path:  # a module that is named as its function is
        path += f".{name}"
    lines = [f"::: {path}", "    options:", *(f"      {key}: {setting}" for key, setting in options.items())]
    keys = f"\n\nThe settings of `{name}` are [these keys](../{LINKS[name]})." if name in LINKS else ""
    return "\n".join(lines) + keys


def commands():
    def printed(*arguments):
        done = CliRunner().invoke(
            app, arguments, prog_name="trono", terminal_width=100, catch_exceptions=False
        )
        return f"```text\n{done.output.rstrip()}\n```"

    parts = ["# Commands", "This is what `trono COMMAND --help` prints."]
    for job, summaries in COMMANDS.items():
        parts.append(f"## {job}")
        for name in summaries:
            parts += [f"### `trono {name}`", printed(name, "--help")]
    return "\n\n".join(parts) + "\n"
