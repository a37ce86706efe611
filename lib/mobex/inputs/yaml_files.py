"""Reading the study file's YAML."""

from pathlib import Path
from typing import Any

from ruamel.yaml import YAML, YAMLError
from ruamel.yaml.constructor import SafeConstructor
from ruamel.yaml.nodes import ScalarNode

from mobex.base.errors import InputError
from mobex.inputs.formats.text import encoding_of
from mobex.inputs.limits import require_within


class _KeepingZeros(SafeConstructor):
    """01001 is an id, and stays text. Where a number is wanted, the schema makes it one."""

    def construct_whole_number(self, node: ScalarNode) -> int | str:
        padded = node.value.startswith("0") and len(node.value) > 1
        return node.value if padded else self.construct_yaml_int(node)


_KeepingZeros.add_constructor("tag:yaml.org,2002:int", _KeepingZeros.construct_whole_number)


def read_yaml(path: Path) -> Any:
    yaml = YAML(typ="safe", pure=True)
    yaml.Constructor = _KeepingZeros
    try:
        require_within("bytes in a study file", path.stat().st_size, path.name)
        content = path.read_bytes()
        return yaml.load(content.decode(encoding_of(content, path.name)))
    except OSError as error:
        raise InputError(f"Cannot read the study file {path}: {error.strerror}.") from None
    except (YAMLError, RecursionError) as error:
        reason = " ".join(str(error).split("To suppress")[0].split())
        hint = " Put quotes around a name that holds {year}." if b"{year}" in content else ""
        raise InputError(f"{path.name} is not valid YAML: {reason}{hint}") from None
