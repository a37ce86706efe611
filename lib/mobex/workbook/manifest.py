"""The manifest: what went into an output folder."""

import platform
from importlib.metadata import distributions

from mobex.base.digests import library_digest
from mobex.base.storage import write_json
from mobex.study.records import FORMAT_VERSION
from mobex.study.study import Study


def write_manifest(study: Study) -> None:
    manifest = {
        "format_version": FORMAT_VERSION,
        "simulated": study.simulated,
        "inputs": study.provenance.input_hashes,
        "settings": study.settings.model_dump(mode="json"),
        "seed": study.settings.seed,
        "library": library_digest(),
        "python": platform.python_version(),
        "packages": dict(sorted((package.name, package.version) for package in distributions())),
    }
    write_json(study.out / "manifest.json", manifest)
