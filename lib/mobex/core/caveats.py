"""What must be read with an estimate: a code and its details, which become words on output."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

from mobex.base.wording import WORDING


@dataclass(frozen=True)
class Caveat:
    code: str
    details: Mapping[str, Any] = field(default_factory=dict, hash=False)

    def _words(self, part: str) -> str:
        values = {k: ", ".join(v) if isinstance(v, list) else v for k, v in self.details.items()}
        return part.format(**values)

    @property
    def brief(self) -> str:
        """Without its details."""
        return self._words(WORDING[self.code].brief) if self.code in WORDING else self.code

    @property
    def casts_doubt(self) -> bool:
        """False for one that only says what the estimate is of, and so allows a conclusion."""
        return self.code not in WORDING or WORDING[self.code].casts_doubt

    def __str__(self) -> str:
        return self.brief + (self._words(WORDING[self.code].more) if self.code in WORDING else "")


def in_words(caveats: Iterable[Caveat]) -> str:
    return "; ".join(map(str, caveats))


def columns_for(caveats: Iterable[Caveat]) -> dict[str, str]:
    """As a frame holds them: `warning` in words, and `caveats` as JSON."""
    distinct = list(dict.fromkeys(caveats))
    data = json.dumps([vars(caveat) for caveat in distinct], ensure_ascii=False)
    return {"warning": in_words(distinct), "caveats": data}


@lru_cache(1000)
def _parsed(cell: str) -> tuple[Caveat, ...]:
    return tuple(Caveat(**entry) for entry in json.loads(cell))


def caveats_of(row: Mapping[str, Any]) -> tuple[Caveat, ...]:
    """Of a row of effects. A `warning` that has no data behind it is kept as it was written."""
    data, text = row.get("caveats"), row.get("warning")
    caveats = _parsed(data) if isinstance(data, str) else ()
    if isinstance(text, str) and text and text != in_words(caveats):
        return (Caveat("note", {"text": text}),)
    return caveats
