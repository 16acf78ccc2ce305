"""Time the two sides of a ratio in one run, and print it against its target."""

import gc
import statistics
import subprocess
import sys
from collections.abc import Callable

import kiosko

# The peak resident memory of the process that evaluates it, in bytes.
PEAK = (
    "int(next(line for line in open('/proc/self/status') if 'VmHWM' in line).split()[1]) * 1024"
    if sys.platform == "linux"
    else "__import__('psutil').Process().memory_info().peak_wset"
    if sys.platform == "win32"
    else "__import__('resource').getrusage(0).ru_maxrss"
)


def medians(repeat: int, *actions: Callable[[], object]) -> list[float]:
    """Run the actions in turn, `repeat` times after one round to warm up, and return each one's median seconds."""
    rounds = []
    for _ in range(repeat + 1):
        rounds.append([_seconds(action) for action in actions])
    return [statistics.median(column) for column in zip(*rounds[1:], strict=True)]


def _seconds(action: Callable[[], object]) -> float:
    gc.collect()  # Or a full collection, as long as a short action, falls on the same side in every round.
    return kiosko.timing(action, repeat=1).seconds


def report(
    name: str, ours: float, reference: float, target: float | None, *, peak: int = 0, limit: float = 0, unit: str = "s"
) -> None:
    """Print a ratio against its target and, if `peak` is given, that memory against `limit` in GB."""
    ratio = ours / reference
    verdict = "" if target is None else f"(at most {target}x: {'met' if ratio <= target else 'MISSED'})"
    memory = f"  {peak / 1e9:.2f} GB (under {limit}: {'met' if peak < limit * 1e9 else 'MISSED'})" if peak else ""
    print(f"{name:46} {ours:6.2f} {unit} / {reference:5.2f} {unit} = {ratio:5.2f}x {verdict}{memory}", flush=True)


def peak_of(statements: str) -> int:
    """Run Python statements in a fresh process, and return its peak memory in bytes."""
    return int(subprocess.check_output([sys.executable, "-c", f"{statements}; print({PEAK})"], cwd=sys.path[0]))
