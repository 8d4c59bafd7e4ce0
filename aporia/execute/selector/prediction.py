"""Predicts each back end's time from a trained artifact: seconds for one unit of each kind of work."""

import json
import math
import os
from collections.abc import Mapping
from functools import cache
from pathlib import Path

from aporia.execute.selector.workload import FEATURES
from aporia.records import record

ARTIFACT_FORMAT = "aporia-selector/1"
ARTIFACT_VARIABLE = "APORIA_SELECTOR"
SHIPPED_ARTIFACT = Path(__file__).with_name("artifact.json")
# In the order that wins a tie.
ENGINES = ("batch", "scalar", "native")
PROFILES = ("serial", "parallel")
# An artifact has some 3 kB.
_SIZE_LIMIT = 1_000_000

Prices = dict[str, dict[str, float]]  # by engine, then by feature


class DamagedArtifact(Exception):
    """The message is for the user."""


@record
class Selector:
    profiles: dict[str, Prices]

    def rank(self, profile: str, features: Mapping[str, float]) -> list[str]:
        return rank_engines(self.profiles[profile], features)

    def to_json(self) -> str:
        return json.dumps({"format": ARTIFACT_FORMAT, "profiles": self.profiles}, indent=1) + "\n"


def rank_engines(prices: Prices, features: Mapping[str, float]) -> list[str]:
    """The engines, fastest first. A model without loops is never worth loading LLVM for."""
    engines = [name for name in ENGINES if name in prices and (name != "native" or features["loop_exits"])]
    return sorted(engines, key=lambda name: sum(price * features[kind] for kind, price in prices[name].items()))


def installed_selector() -> Selector:
    """The user's own artifact if the environment names one, else the one in the package."""
    if not (own := os.environ.get(ARTIFACT_VARIABLE)):
        return _shipped_selector()
    try:
        return read_selector(Path(own))
    except DamagedArtifact as error:
        raise DamagedArtifact(f"{ARTIFACT_VARIABLE}: {error}") from None


@cache
def _shipped_selector() -> Selector:
    return read_selector(SHIPPED_ARTIFACT)


def read_selector(path: Path) -> Selector:
    try:
        if path.stat().st_size > _SIZE_LIMIT:
            raise ValueError("it is too large")
        return Selector(_checked_profiles(json.loads(path.read_bytes(), parse_int=float)))
    except OSError as error:
        raise DamagedArtifact(f"cannot read {path}: {error.strerror}") from None
    except (ValueError, RecursionError) as error:
        raise DamagedArtifact(
            f"{path} is not a usable selector artifact ({error}); `aporia bench selector train` writes one"
        ) from None


def _checked_profiles(stored: object) -> dict[str, Prices]:
    if not isinstance(stored, dict) or stored.get("format") != ARTIFACT_FORMAT:
        raise ValueError(f"its format is not {ARTIFACT_FORMAT}")
    profiles = stored.get("profiles")
    for profile in PROFILES:
        prices = profiles.get(profile) if isinstance(profiles, dict) else None
        if not isinstance(prices, dict) or "batch" not in prices:
            raise ValueError(f"it has no prices for batch in the {profile} profile")
        for engine, row in prices.items():
            if not isinstance(row, dict) or not row or not row.keys() <= FEATURES.keys():
                raise ValueError(f"the features of {engine!r} are not those of this version")
            if not all(isinstance(price, float) and 0 <= price < math.inf for price in row.values()):
                raise ValueError(f"a price of {engine!r} is not a number of seconds")
    return {profile: stored["profiles"][profile] for profile in PROFILES}
