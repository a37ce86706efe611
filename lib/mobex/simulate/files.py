"""A simulated study's input files, which go through the same readers as anyone's."""

from pathlib import Path

from mobex.base.digests import code_digest, digest
from mobex.base.storage import atomically, lock, write_text
from mobex.inputs.file_schema import Flows, Geometry, Table
from mobex.inputs.schema import Settings

TABLES = ["mortality.csv", "exposures.parquet", "covariates.parquet"]
FLOWS = Flows(file="flows.parquet", weight="hours", measures="time")
GEOMETRY = Geometry(file="geometry.parquet", unit="zip", name="town")
SOURCES = ("simulate/*.py", "core/mobility.py")
NOTICE = """SIMULATED DATA, made by mobex. Nothing here describes real people or real air.
Only the ZIP codes and their locations are real (GeoNames, CC BY 4.0, through `zipcodes`).
"""


def with_simulated_files(settings: Settings, folder: Path) -> Settings:
    """Write the files unless they are there already, and point the settings at them."""
    assert settings.simulate is not None
    key = digest(settings.simulate.model_dump(), settings.lags, code_digest(SOURCES))
    stamp, notice = folder / "README.txt", f"{NOTICE}\nKey: {key}\n"
    paths = [folder / name for name in (*TABLES, FLOWS.file, GEOMETRY.file)]
    with lock(stamp):
        if not all(path.exists() for path in (stamp, *paths)) or stamp.read_text() != notice:
            from mobex.simulate.world import simulate_world

            world = simulate_world(settings.simulate, *settings.lags)
            stamp.unlink(missing_ok=True)
            for path, table in zip(paths, world, strict=True):
                write = table.to_csv if path.suffix == ".csv" else table.to_parquet
                with atomically(path) as scratch:
                    write(scratch, index=False)
            write_text(stamp, notice)
    tables = [Table(file=name) for name in TABLES]
    return settings.model_copy(update={"tables": tables, "flows": FLOWS, "geometry": GEOMETRY})
