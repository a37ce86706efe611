"""How far a policy goes beyond the data (appendix I.2)."""

from collections.abc import Sequence

import pandas as pd

from mobex.core.caveats import columns_for
from mobex.core.contrasts import PARTS, Part, contrast
from mobex.core.cross_section import CrossSection
from mobex.core.policies import Policy
from mobex.core.positivity import caveats, support


def check(data: CrossSection, policy: Policy, parts: Sequence[Part] = PARTS) -> pd.DataFrame:
    """A row for each part of a policy's effect, in the model with mobility."""
    rows = [
        {"year": data.year, "exposures": data.name, "policy": policy.name, "part": part}
        | support(data, True).check(contrast(data, policy, part))._asdict()
        | columns_for(c for c in caveats(data, policy, part) if c not in data.caveats)
        for part in parts
    ]
    return pd.DataFrame(rows)


def density_ratios(data: CrossSection, policy: Policy) -> pd.DataFrame:
    """The paper's `ratio`, for every area, in no order."""
    ratio = support(data, True).density_ratio(contrast(data, policy).after)
    return pd.DataFrame({"exposures": data.name, "ratio": sorted(ratio)})
