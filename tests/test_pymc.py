"""The PyMC estimators, as independent checks on mobex's own samplers."""

import subprocess
import sys

import numpy as np
import pytest

import mobex
from mobex.core.contrasts import PARTS
from mobex.estimators.pymc_basis import horseshoe_model
from workbooks import run_notebook
from worlds import make_world

SHIFT = mobex.Shift(sd=0.1)


def test_pymc_agrees_with_basis_within_monte_carlo_error(data):
    ours, theirs = mobex.fit(data, "basis", iterations=20_000), mobex.fit(data, "pymc")
    for part in PARTS:
        pair = ours.effect(SHIFT, part), theirs.effect(SHIFT, part)
        error = np.sqrt(sum(effect.sd**2 / effect.ess for effect in pair))
        assert pair[0].estimate == pytest.approx(pair[1].estimate, abs=3.5 * error)
        assert pair[0].sd == pytest.approx(pair[1].sd, rel=0.1)
    assert theirs.posterior["sigma"].mean().item() == pytest.approx(
        ours.posterior["sigma"].mean().item(), rel=0.005
    )
    np.testing.assert_allclose(theirs.units["residual"], ours.units["residual"], atol=0.1)


def test_a_users_own_model_is_sampled_and_never_read_from_disk(files):
    def sceptical(inputs):
        import pymc as pm

        with horseshoe_model(inputs) as model:
            pm.Potential("near_zero", -1e4 * (model["coefficients"] ** 2).sum())
        return model

    study = files.load()
    effect = study.fit(2002, "pymc", model=sceptical, iterations=300).effect(SHIFT)
    assert effect.sd < 0.2 * study.fit(2002, "basis").effect(SHIFT).sd
    assert not list(study.out.glob("fits/pymc*"))


@pytest.mark.parametrize(
    "options", [{"iterations": 200, "trees": 20}, pytest.param({}, marks=pytest.mark.slow)]
)
def test_pymc_bart_recovers_an_effect_with_paired_draws(options):
    world = make_world(0, n=1000, unequal=False)
    fit, shift = mobex.fit(world.data(), "pymc-bart", **options), mobex.Shift(sd=0.2)
    total, direct, spillover = (fit.effect(shift, part) for part in PARTS)
    assert total.estimate == pytest.approx(world.truth(0.2), rel=0.3)
    # Unpaired draws would have the SD of two independent means, sqrt(2 / n) = 0.045, even here.
    assert not fit.effect(mobex.Shift(sd=0)).draws.any()
    assert total.sd < 0.025
    np.testing.assert_allclose(direct.draws + spillover.draws, total.draws, atol=1e-9)
    assert (total.r_hat, total.ess) == (None, None)


def test_the_seed_decides_pymc_barts_trees(data):
    fits = [mobex.fit(data, "pymc-bart", iterations=20, trees=5, seed=s) for s in (1, 1, 2)]
    one, again, other = (fit.effect(SHIFT).estimate for fit in fits)
    assert one == again != other


def test_a_script_that_fits_pymc_bart_runs_once_without_a_main_guard(files):
    script = files.folder / "analysis.py"
    script.write_text(
        "import mobex\n"
        "print('started')\n"
        f"mobex.load_study({str(files.write())!r}).fit(2002, 'pymc-bart', iterations=20, trees=5)\n"
    )
    done = subprocess.run(
        [sys.executable, script], cwd=files.folder, capture_output=True, text=True
    )
    assert (done.returncode, done.stdout) == (0, "started\n"), done.stderr


@pytest.mark.parametrize("estimator", ["pymc", "pymc-bart"])
def test_both_give_the_main_effects_of_a_study(files, estimator):
    options = {"iterations": 40} | ({"trees": 5} if estimator == "pymc-bart" else {})
    files.settings |= {"estimators": [estimator], "options": {estimator: options}}
    run_notebook("main_effects", files.write(), year=2002, estimator=estimator)
    effects = files.load().results.effects()
    assert (len(effects), set(effects["estimator"])) == (10, {estimator})
    assert effects["estimate"].notna().all()
    assert len(list(files.folder.glob("outputs/small/fits/*.nc"))) == 3 * (estimator == "pymc")
