"""What a study's results depend on, as hashes."""

from functools import cached_property
from pathlib import Path

from mobex.base.digests import code_digest, digest
from mobex.inputs.files import Folder
from mobex.inputs.schema import Settings, read_settings

# The code that a recorded number can depend on. Gains and percentages rest on rounded totals.
CALCULATIONS = (
    *(f"{layer}/**/*.py" for layer in ("estimators", "core", "inputs", "simulate", "analyses")),
    *("base/ids.py", "study/study.py", "study/geography.py", "study/named_policies.py"),
    *("study/outcome_scale.py", "study/spreads.py"),
    *("prose/disclosure.py", "prose/scales.py"),
)


class Provenance:
    def __init__(self, path: Path, as_written: Settings) -> None:
        self._path, self._as_written = path, as_written

    def note_files(self, settings: Settings, files: Folder) -> None:
        """Before they are read. A simulated study's `settings` name the files that it has made."""
        self._settings, self._files, self._stamps = settings, files, files.stamps(settings)
        self.input_hashes = files.hashes(settings)

    @cached_property
    def identity(self) -> str:
        """Of the settings and files, but for the policies and the lists of what to run."""
        plain = self._as_written.model_copy(update={"policies": {}})
        values = plain.model_dump(exclude={"years", "estimators", "credit", "title", "description"})
        files = self._hashes_of(plain) if plain.simulate is None else {}
        return digest(values, files, list(plain.exposures))

    @cached_property
    def fingerprint(self) -> str:
        """Of those, and of the code that calculates."""
        return digest(self.identity, code_digest(CALCULATIONS))

    @cached_property
    def of_policies(self) -> str:
        policies = self._settings.policies
        return digest(
            [(name, own.model_dump()) for name, own in policies.items()], self._hashes_of(policies)
        )

    def _hashes_of(self, section: object) -> dict[str, str]:
        return {name: self.input_hashes[name] for name in self._files.parts(section)}

    def has_changed(self) -> bool:
        """Whether the study file now says something else, or an input has been written to."""
        on_disk = read_settings(self._path), self._files.stamps(self._settings)
        return on_disk != (self._as_written, self._stamps)

    def says_otherwise(self) -> bool:
        """`has_changed`, but an input that was saved again as it was does not count."""
        if not self.has_changed():
            return False
        on_disk = read_settings(self._path), self._files.hashes(self._settings)
        return on_disk != (self._as_written, self.input_hashes)
