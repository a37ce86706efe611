"""mobex against the fastest peers, side by side: `make bench`, or `python run.py PART...`."""

import argparse
import platform
from functools import partial
from importlib.metadata import version

import commands
import interaction
import panels
import planted
import planted_panel
import reading
import samplers
import sizes

PARTS = {
    "trees": samplers.compare_trees,
    "processors": samplers.compare_processors,
    "regressions": samplers.compare_regressions,
    "reading": reading.compare,
    "interaction": interaction.compare,
    "sizes": sizes.compare,
    "panel": panels.compare,
    "ways-in": commands.compare_ways_in,
    "demo": commands.compare_demo,
    "national": commands.compare_national_study,
    "national-short": partial(commands.compare_national_study, years=4),
    "coverage": planted.compare,
    "long-run": planted_panel.compare,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"any of {', '.join(PARTS)}")
    parts = parser.parse_args().parts or list(PARTS)
    if unknown := set(parts) - PARTS.keys():
        parser.error(f"unknown parts: {', '.join(unknown)}")
    versions = (f"{name} {version(name)}" for name in ("mobex", "bartz", "nutpie", "pandas"))
    print(f"Simulated data; {platform.machine()}; {', '.join(versions)}")
    print("\n| Measure | mobex | Peer | Ratio |\n|---|---|---|---|")
    for part in parts:
        PARTS[part]()


if __name__ == "__main__":
    main()
