"""Compares two builds of Sluice in one benchmark, such as a change with the last release.

python bench/two_builds.py OLD/sluice NEW/sluice [--seconds 300] -- find --device gpu --size 3

The builds take turns, so that a change in the machine's load meets both alike. A case has changed only if its ratios
agree from round to round. Fewer sizes and repeats make for shorter rounds, and so for more of them.
"""

import argparse
import json
import statistics
import subprocess
import time

KEYS = ("case", "device", "size", "bins", "batch", "threads")


def warm_times(binary: str, benchmark: list[str]) -> dict[str, float]:
    """Returns each case's µs a frame."""
    text = subprocess.run([binary, "bench", *benchmark, "--json"], check=True, stdout=subprocess.PIPE).stdout
    results = json.loads(text)["results"]
    return {" ".join(str(result[key]) for key in KEYS if key in result): result["warm_us"] for result in results}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("old", help="a sluice binary")
    parser.add_argument("new", help="another")
    parser.add_argument("--seconds", type=float, default=300, help="no round starts that would end later")
    parser.add_argument("benchmark", nargs="+", help="the arguments of sluice bench")
    args = parser.parse_args()

    old: list[dict[str, float]] = []
    new: list[dict[str, float]] = []
    start = time.perf_counter()
    while not old or (time.perf_counter() - start) * (1 + 1 / len(old)) < args.seconds:
        turns = [(args.old, old), (args.new, new)]
        for binary, rounds in reversed(turns) if len(old) % 2 else turns:
            rounds.append(warm_times(binary, args.benchmark))

    print(f"{'case':40} {'old µs':>8} {'new µs':>8}  ratio, and its range over {len(old)} rounds")
    for case in [case for case in old[0] if case in new[0]]:
        ratios = [after[case] / before[case] for before, after in zip(old, new, strict=True)]
        medians = " ".join(f"{statistics.median(times[case] for times in rounds):8.2f}" for rounds in (old, new))
        print(f"{case:40} {medians}  {statistics.median(ratios):.3f} ({min(ratios):.2f}-{max(ratios):.2f})")


if __name__ == "__main__":
    main()
