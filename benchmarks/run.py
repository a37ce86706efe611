"""mobex against the fastest peers, side by side: `make bench`, or `python run.py PART...`."""

import argparse
import platform
from importlib.metadata import version

import reading
import samplers
import workbook

PARTS = {
    "trees": samplers.compare_trees,
    "regressions": samplers.compare_regressions,
    "reading": reading.compare,
    "interaction": workbook.compare_interaction,
    "sizes": workbook.compare_sizes,
    "ways-in": workbook.compare_ways_in,
    "demo": workbook.compare_demo,
    "national": workbook.compare_national_study,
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
