"""The lock covers what the course needs, and installs from wheels wherever run.py says that it does."""

import itertools
import runpy
import tomllib
from concurrent.futures import ThreadPoolExecutor
from importlib import metadata

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from support import ROOT, python

PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
LAUNCHER = runpy.run_path(str(ROOT / "run.py"))
LOCKS = [ROOT / LAUNCHER[name] for name in ("CORE", "DEV", "ENGINES")]


def pins(text):
    wanted = [Requirement(line) for line in text.splitlines() if not line.startswith("-r ")]
    return {
        canonicalize_name(pin.name): str(pin.specifier) for pin in wanted if not pin.marker or pin.marker.evaluate()
    }


def resolve(*arguments, laptop):
    version, platform = laptop
    options = ["-q", "--no-header", "--no-annotate", "--python-version", version, "--python-platform", platform]
    oldest_mac = {"MACOSX_DEPLOYMENT_TARGET": "12.0"}
    return python(
        "-m", "uv", "pip", "compile", *options, *LAUNCHER["WHEELS_ONLY"], *arguments, env=oldest_mac, cwd=ROOT
    )


def test_every_supported_laptop_gets_the_pinned_wheels_and_what_the_launcher_refuses_has_none(package_index):
    supported = list(itertools.product(LAUNCHER["PYTHONS"], LAUNCHER["PLATFORMS"].values()))
    refused = [("3.15", "x86_64-manylinux_2_28"), ("3.12", "aarch64-pc-windows-msvc")]
    with ThreadPoolExecutor(8) as pool:  # Resolving is mostly waiting for the index.
        accepted = pool.map(lambda laptop: resolve("pyproject.toml", "--all-extras", *LOCKS, laptop=laptop), supported)
        failed = pool.map(lambda laptop: resolve(LOCKS[0], laptop=laptop), refused)
    locked = {line.split(" ;")[0] for lock in LOCKS for line in lock.read_text("utf-8").splitlines()}
    for laptop, result in zip(supported, accepted, strict=True):
        assert result.returncode == 0 and set(result.stdout.split()) <= locked, (laptop, result.stderr)
    assert [LAUNCHER["cause"](result.stderr, mirror=False) for result in failed] == [LAUNCHER["NO_WHEEL"]] * 2


def test_the_core_lock_is_exactly_what_the_dependencies_need():
    seen, pending = set(), list(map(Requirement, PROJECT["dependencies"]))
    while pending:
        wanted = pending.pop()
        for extra in {"", *wanted.extras}:
            if (key := (canonicalize_name(wanted.name), extra)) not in seen:
                seen.add(key)
                needs = map(Requirement, metadata.requires(wanted.name) or [])
                pending += [need for need in needs if not need.marker or need.marker.evaluate({"extra": extra})]
    assert {name for name, _ in seen} == set(pins(LOCKS[0].read_text("utf-8")))
