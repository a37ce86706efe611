"""Crosswalks: from one set of ids to another."""

import numpy as np
import pandas as pd

from mobex.base.errors import InputError, examples
from mobex.base.ids import among, longest_number, plain_ids, prefixes, unpadded
from mobex.inputs import file_schema
from mobex.inputs.files import Folder
from mobex.inputs.formats import read_chunks
from mobex.inputs.notes import Note
from mobex.inputs.source import Source

# Published shares are rounded.
SHARE_TOLERANCE = 0.02


class Crosswalk:
    """An id that it does not list stays as it is, and is remembered."""

    def __init__(self, settings: file_schema.Crosswalk, folder: Folder) -> None:
        self.settings, self.unlisted = settings, set[str]()
        self._widths = set[int]()
        links = pd.DataFrame(settings.codes.items(), columns=["from", "to"], dtype="str")
        links = links.apply(plain_ids).assign(share=1.0)
        if settings.file:
            links = pd.concat(
                self._links(source)
                for found in folder.find(settings.file)
                for source in read_chunks(found.path, settings, settings.source, self._columns())
            )
            if links.empty:
                raise InputError(
                    f"{settings.file}, column {settings.to!r}: every value is missing."
                )
        by_pair = links.groupby(["from", "to"], as_index=False, sort=False)["share"]
        links = by_pair.sum() if settings.share else by_pair.first()
        self._targets = unpadded(links["to"].drop_duplicates())
        spellings = links["from"].drop_duplicates()
        # Where it lists both 1001 and 01001, they are different places.
        self._exact = unpadded(spellings).duplicated().any()
        self.links = self._checked(links).set_axis(self._keys(links["from"]).to_numpy())

    def _columns(self) -> list[str]:
        return list(filter(None, [self.settings.source, self.settings.to, self.settings.share]))

    def _links(self, source: Source) -> pd.DataFrame:
        settings = self.settings
        source.frame = source.frame[source.labels(settings.to).notna()]
        if source.frame.empty:
            return pd.DataFrame()
        ends = {"from": source.ids(settings.source), "to": source.ids(settings.to)}
        share = pd.Series(1.0, source.frame.index)
        if settings.share:
            share = source.numbers(settings.share, negative=False)
            problem = "the share is empty, so part of an area would vanish. Fill it in, or write 0"
            source.refuse(share.isna(), problem, settings.share)
        return pd.DataFrame(ends | {"share": share}).query("share > 0")

    def _checked(self, links: pd.DataFrame) -> pd.DataFrame:
        """With each id's shares scaled to sum to one, unless part of it goes nowhere."""
        totals = links.groupby("from")["share"].transform("sum").to_numpy()
        if not self.settings.share and (totals > 1).any():
            raise InputError(
                f"{self.settings.file}: some ids in {self.settings.source!r} go to several in "
                f"{self.settings.to!r} ({examples(links['from'][totals > 1].unique(), 3)}). Name "
                "the column that divides them, as the crosswalk's `share`."
            )
        # Percentages and populations serve as shares too.
        whole = np.where(totals.max(initial=0) > 1 + SHARE_TOLERANCE, totals, 1.0)
        whole = np.where(abs(totals - 1) <= SHARE_TOLERANCE, totals, whole)
        return links[["to"]].assign(share=links["share"].to_numpy() / whole)

    def _keys(self, ids: pd.Series) -> pd.Series:
        return ids if self._exact else unpadded(ids)

    def __call__(self, ids: pd.Series) -> pd.DataFrame:
        """A row for each link, in the order of `ids`: its `position` there, `to` and `share`."""
        ids = ids.reset_index(drop=True)
        if self.settings.prefix:
            self._widths.add(self.settings.width or longest_number(ids))
            if len(self._widths - {0}) > 1:
                raise InputError(
                    f"A crosswalk's `prefix` meets ids of {examples(sorted(self._widths - {0}))} "
                    "digits, so some have lost leading zeros. Give their full length as `width`."
                )
            to = prefixes(ids, self.settings.prefix, self.settings.width)
            return pd.DataFrame({"position": ids.index, "to": to, "share": 1.0})
        links = self._keys(ids).to_frame("key").join(self.links, on="key").sort_index(kind="stable")
        to = links["to"].astype("str").fillna(self._unlisted(ids[links.index[links["to"].isna()]]))
        return pd.DataFrame(
            {"position": links.index, "to": to.array, "share": links["share"].fillna(1.0).array}
        )

    def _unlisted(self, ids: pd.Series) -> pd.Series:
        """What becomes of them. In a list of renamed codes, they are the unchanged ones."""
        settings = self.settings
        if settings.file:
            self.unlisted.update(ids)
        if settings.unlisted == "drop":
            return "unlisted " + ids
        if (
            settings.file
            and not settings.unlisted
            and len(clash := ids[among(unpadded(ids), self._targets)])
        ):
            raise InputError(
                f"{settings.file} does not list {examples(clash, 3)} in {settings.source!r}, but "
                f"has such codes in {settings.to!r}. Give the crosswalk `unlisted: keep` if they "
                "are the same areas, or `unlisted: drop` if not."
            )
        return ids

    def notes(self, source: str) -> list[Note]:
        if not self.unlisted:
            return []
        text = (
            f"{len(self.unlisted):,} ids in {source} are not in the crosswalk, and are not moved."
        )
        return [Note(text, examples(sorted(self.unlisted), 3))]
