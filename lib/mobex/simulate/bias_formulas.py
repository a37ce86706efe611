"""Large-sample bias from ignoring or mismeasuring mobility (sections 3 and 4, appendices A to C).

The outcome is tau W beta_w + (1 - tau) G beta_g plus noise. W and G have SD one and correlation
rho, and the effect is that of raising both by one.
"""

from typing import NamedTuple


class Moments(NamedTuple):
    """Of tau."""

    mean: float
    variance: float

    @classmethod
    def of_beta(cls, a: float, b: float) -> Moments:
        return cls(a / (a + b), a * b / ((a + b) ** 2 * (a + b + 1)))

    @property
    def home_square(self) -> float:
        return self.variance + self.mean**2

    @property
    def away_square(self) -> float:
        return self.variance + (1 - self.mean) ** 2


def true_effect(tau: float, beta_w: float, beta_g: float) -> float:
    return tau * beta_w + (1 - tau) * beta_g


def home_only(tau: float, rho: float, beta_w: float, beta_g: float) -> float:
    """The slope on W alone."""
    return tau * beta_w + rho * (1 - tau) * beta_g


def time_weighted(tau: float, rho: float, beta_w: float, beta_g: float) -> float:
    """The slope on W* = tau W + (1 - tau) G."""
    home, away = tau * (tau + rho * (1 - tau)), (1 - tau) * (1 - tau + rho * tau)
    return (home * beta_w + away * beta_g) / (home + away)


def scaled_tau_bias(tau: Moments, rho: float, c: float) -> float:
    """Equation 2, in units of beta_g: the true time at home is c times the measured `tau`."""
    top = (1 - c) * (1 - rho) * tau.variance * (rho * tau.mean - (1 + rho) * tau.home_square)
    bottom = tau.home_square * tau.away_square - (rho * (tau.mean - tau.home_square)) ** 2
    return top / bottom if top else 0.0


def attenuation(tau: Moments, noise_variance: float) -> tuple[float, float]:
    """xi_w and xi_g: what is left of each slope when the true `tau` is measured with noise."""
    home, away = tau.home_square, tau.away_square
    return home / (home + noise_variance), away / (away + noise_variance)


def noisy_tau_bias(
    tau: Moments, noise_variance: float, beta_w: float = 1, beta_g: float = 1
) -> float:
    """At rho = 0."""
    home, away = attenuation(tau, noise_variance)
    return beta_w * (home - 1) * tau.mean + beta_g * (away - 1) * (1 - tau.mean)
