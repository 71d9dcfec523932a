"""`ooo ralph` as a plugin: evolves a Seed until it passes, and keeps the best generation."""

import argparse
import sys
from itertools import pairwise
from pathlib import Path

import ouroboros_plugin

WINDOW = 3
SUCCESSES = ("converged", "qa passed")


def stop_reason(made, max_generations):
    last = made[-1]
    if last["action"] == "converged":
        qa = last["qa"]
        return "converged" if qa is None else "qa passed" if qa["passed"] else "qa failed"
    if last["action"] in ("exhausted", "stagnated", "interrupted", "failed"):
        return last["action"]
    recent = [each for each in made if each["executed"]][-WINDOW:]
    if len(recent) == WINDOW and len({each["findings_hash"] for each in recent}) == 1:
        return "oscillating"
    if len(recent) == WINDOW and all(b["score"] < a["score"] for a, b in pairwise(recent)):
        return "regressing"
    return "out of generations" if len(made) >= max_generations else None


def evolve(kernel, start, max_generations):
    """`start` names a Seed or a lineage. Returns the lineage's id, and why the loop stopped."""
    made = []
    while True:
        step = kernel.program("evolve", "step", **start)["data"]
        made.append(step)
        start = {"lineage_id": step["lineage_id"]}
        kernel.state.set("lineage", step["lineage_id"])
        kernel.progress(f"generation {step['generation']}: {step['action']}")
        if reason := stop_reason(made, max_generations):
            return step["lineage_id"], reason


def keep_the_best(kernel, id):
    lineage = kernel.program("lineage", "status", lineage=id)["data"]
    best = lineage["best_generation"]
    if best and best < len(lineage["generations"]):
        kernel.program("lineage", "rewind", lineage=id, generation=best, no_apply=True)
    return best


def main():
    parser = argparse.ArgumentParser(prog="ooo loop")
    command = parser.add_subparsers(required=True).add_parser("until-done")
    command.add_argument("seed", nargs="?", type=Path)
    command.add_argument("--max-generations", type=int, default=10)
    arguments = parser.parse_args()
    kernel = ouroboros_plugin.connect()
    if arguments.seed:
        start = {"seed": arguments.seed.read_text(encoding="utf-8-sig")}
    elif earlier := kernel.state.get("lineage"):
        start = {"lineage_id": earlier}
    else:
        command.error("name a Seed")
    try:
        id, reason = evolve(kernel, start, arguments.max_generations)
    except ouroboros_plugin.KernelError as error:
        sys.exit(str(error))
    if reason == "interrupted":
        print(f"{id} is paused. To go on: ooo loop")
        sys.exit(3)
    print(f"{id} stopped: {reason}. The best generation is {keep_the_best(kernel, id)}.")
    sys.exit(0 if reason in SUCCESSES else 1)


if __name__ == "__main__":
    main()
