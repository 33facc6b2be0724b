"""Check Throne's rules against a file of worked cases: `python scripts/check_rules_cases.py FILE.jsonl`.

Each line holds `rules`, `position`, `legal`, `action`, `dice`, `next`, `winner` and `reason`.
"""

import argparse
import json
import sys
from pathlib import Path

from trono.envs import load_game


def mismatches(case: dict) -> list[str]:
    position = load_game("throne", **case["rules"]).parse(case["position"])
    after = position.play(case["action"], dice=case["dice"])
    winner, reason = after.outcome or (None, None)
    found = {
        "position": str(position),
        "legal": sorted(position.legal_actions()),
        "next": str(after),
        "winner": winner,
        "reason": reason,
    }
    return [f"{key} is {value!r}, not {case[key]!r}" for key, value in found.items() if value != case[key]]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path)
    path = parser.parse_args().file
    if not path.is_file():
        parser.error(f"there is no file {path}")
    passed = failed = 0
    for number, line in enumerate(path.read_text(encoding="utf-8-sig").splitlines(), start=1):
        if not line.strip():
            continue
        try:
            faults = mismatches(json.loads(line))
        except (ValueError, KeyError, TypeError) as error:
            faults = [f"{type(error).__name__}: {error}"]
        for fault in faults:
            print(f"{path}:{number}: {fault}")
        passed, failed = passed + (not faults), failed + bool(faults)
    print(f"{passed} passed, {failed} failed")
    return int(failed > 0 or passed == 0)


if __name__ == "__main__":
    sys.exit(main())
