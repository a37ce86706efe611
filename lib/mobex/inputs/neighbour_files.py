"""Files that list who borders whom: GAL, pairs of ids, and the Census Bureau's adjacency file."""

import pandas as pd

from mobex.base.errors import InputError
from mobex.inputs.file_schema import NeighbourFile
from mobex.inputs.files import Folder
from mobex.inputs.formats import read_table, reading


def read_pairs(settings: NeighbourFile, folder: Folder) -> pd.DataFrame:
    """Two columns of ids."""
    path = folder.one(settings.file)
    if path.suffix.lower() == ".gal":
        from libpysal.graph import read_gal

        with reading(path, IndexError, KeyError):
            return read_gal(path).adjacency.index.to_frame(index=False)
    if settings.columns:
        source = read_table(path, settings, settings.columns[0])
        return pd.concat([source.labels(column) for column in settings.columns], axis=1).dropna()
    cells = read_table(path, settings, None).frame
    # The first line may be a pair already. If it is a header, it names no unit and does no harm.
    pairs = pd.DataFrame([cells.columns, *cells.to_numpy()], dtype="str")
    pairs = pairs.mask(pairs.apply(lambda column: column.str.strip() == ""))
    if pairs.shape[1] == 2:
        return pairs.dropna()
    if pairs.shape[1] > 3 and pairs[0].str.contains(r", [A-Z]{2}\s*$").any():
        # Older files name a county only beside its first neighbour; newer give an island none.
        return pd.concat([pairs[1].ffill(), pairs[3]], axis=1).dropna()
    raise InputError(f"{path.name}: name its two columns of ids, in `neighbours.columns`.")
