"""BART's pass over the rows on processors other than this one."""

import os
import re
import subprocess
import sys

import llvmlite.binding as llvm
import numpy as np
import pytest

PROGRAM = """
import sys
import numpy as np
from numba import njit
from mobex.estimators.bart import masks, simd

# Counting references would bring in instructions of this processor's own.
@njit(_nrt=False)
def one_pass(values, amounts, added, summed, sums):
    for start in range(0, values.size, simd.TILE):
        tile = simd.add_where(simd.load(values, start), amounts, added, 0, start)
        simd.store(values, start, tile)
        simd.prefetch(summed, start // simd.WORD)
        simd.sum_where(sums, tile, summed, 0, start)

values, *rows = np.load("given.npy")
values, sums = masks.padded(values, np.float32), np.zeros(simd.LANES, np.float32)
bits = [masks.packed(masks.in_lanes(row > 0)) for row in rows]
one_pass(values, np.float32(2 / np.array(simd.SCALES)), *bits, sums)
np.savez("found.npz", values=values, total=sums.sum() / simd.SCALES[1])
sys.stdout.write(one_pass.inspect_llvm(one_pass.signatures[0]))
"""


@pytest.fixture(scope="module")
def generic(tmp_path_factory):
    """Compiled as for any processor without AVX-512: the input, the output and the IR."""
    folder, given = (
        tmp_path_factory.mktemp("generic"),
        np.random.default_rng(0).normal(size=(3, 1001)),
    )
    np.save(folder / "given.npy", given)
    environment = os.environ | {"NUMBA_CPU_NAME": "generic", "NUMBA_CPU_FEATURES": ""}
    call = [sys.executable, "-c", PROGRAM]
    code = subprocess.check_output(call, cwd=folder, env=environment, text=True)
    return given, np.load(folder / "found.npz"), code


def test_the_narrow_form_gives_numpys_answer(generic):
    (values, added, summed), found, _ = generic
    expected = values + 2 * (added > 0)
    np.testing.assert_allclose(found["values"][:1001], expected, atol=1e-6)
    assert found["total"] == pytest.approx(expected[summed > 0].sum(), rel=1e-5)


def test_it_becomes_neon_instructions(generic):
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    triple = "aarch64-unknown-linux-gnu"
    module = llvm.parse_assembly(re.sub(r'"target-(cpu|features)"="[^"]*"', "", generic[2]))
    machine = llvm.Target.from_triple(triple).create_target_machine(features="+neon")
    module.triple, module.data_layout = triple, str(machine.target_data)
    assembly = machine.emit_assembly(module)
    # A tile is 16 registers of four, and each is added to and summed; a sum starts with a product.
    assert len(re.findall(r"(?:fmla|fmul)\s+v\d+\.4s", assembly)) >= 2 * 16
    assert not re.search(r"fmadd\s+s\d+", assembly)
