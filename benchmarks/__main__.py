"""Print the course's speed as ratios. Both sides of each are measured in this run, taking turns.

python3 run.py bench [--repeat N] [PART ...]
"""

import argparse
import math
import os
import platform

import marking
import migrating
import searching
import statements

import course
import tools
from kiosko.display import progress_bar

PARTS = {
    "build": course.build,
    "scale": course.scale,
    "lessons": course.run_lessons,
    "explain": tools.explain,
    "compare": tools.compare,
    "suggest": searching.suggest,
    "searches": searching.searches,
    "loads": tools.loads,
    "diagnose": tools.diagnose,
    "sql": tools.sql,
    "statements": statements.statements,
    "migrate": migrating.migrate,
    "sort": migrating.sort,
    "read": tools.read,
    "grade": marking.marking,
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeat", type=int, default=5)
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(PARTS))
    arguments = parser.parse_args()
    if arguments.repeat < 1 or set(arguments.parts) - set(PARTS):
        parser.error(f"--repeat is at least 1, and the parts are {', '.join(PARTS)}")
    machine = f"{platform.system()} {platform.machine()}, {os.cpu_count()} cores, Python {platform.python_version()}"
    progress_bar.AFTER_SECONDS = math.inf
    print(f"{machine}; medians of {arguments.repeat}")
    for part in arguments.parts or PARTS:
        PARTS[part](arguments.repeat)
