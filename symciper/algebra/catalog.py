"""The catalog of familiar laws: the curves that textbooks, R's self-starting models, drc and lmfit offer.

A law is one row of data. That row makes it a function in every formula, a candidate with a short code in the search,
and a name for results. The formula has to be a sum of products, each with a linear coefficient.

Every other parameter has a *kind*, which says where its values lie in relation to an input:

==============  ========================================================================================================
scale           a positive value of the input, such as a half-saturation
rate            a positive rate, in 1 over the input's unit
faster rate     a rate above the law's other one
activation      b of either sign in exp(-b/x)
location        a point in or near the input's range
peak            a point in its range, which is likely to be where the target stands out most
width           a positive distance along the input, no finer than its spacing
shift, ceiling  c of either sign in x + c and in c - x, which are positive at all rows
exponent        an exponent of either sign
power           a positive exponent
fraction        a number between 0 and 1
period, origin  the period of a wave, and a point at which it rises through 0
==============  ========================================================================================================

A kind refers to the first input, unless it names another, as in ``"scale of i"``.

A law's price is its code length in bits, and says how often it is met: 5 or 6 for what every textbook has, 7 or 8 for a
standard model of one field, and 9 or 10 for a specialist's. The sum of 2^-bits is below 1, so the prices are a code.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field

POSITIVE_KINDS = frozenset({"scale", "rate", "faster rate", "width", "power", "fraction", "period"})


@dataclass(frozen=True, eq=False)
class FamiliarLaw:
    """One row of the catalog.

    Attributes
    ----------
    call
        How a formula calls it: the inputs, then a semicolon in the place of a comma, and then the parameters.
    name
        What a result calls it.
    formula
        Its formula, in the names of ``call``.
    bits
        Its price.
    kinds
        The kind of each parameter in which the formula is not linear.
    takes_baseline
        Whether the search may add a constant to it. That is ruled out where the sum would be another of the laws.
    """

    call: str
    name: str
    formula: str
    bits: float
    kinds: Mapping[str, str] = field(default_factory=dict)
    takes_baseline: bool = True

    @property
    def function(self) -> str:
        """The name of its function in a formula."""
        return self.call.partition("(")[0]

    @property
    def inputs(self) -> list[str]:
        return self._list_arguments()[0]

    @property
    def parameters(self) -> list[str]:
        return self._list_arguments()[1]

    @property
    def signature(self) -> str:
        """The call as it is written in a formula."""
        return self.call.replace(";", ",")

    def get_kind(self, parameter: str) -> tuple[str, int]:
        """Return the kind of a nonlinear parameter, and the index of the input that it refers to."""
        kind, _, input_name = self.kinds[parameter].partition(" of ")
        return kind, self.inputs.index(input_name) if input_name else 0

    def _list_arguments(self) -> list[list[str]]:
        arguments = self.call.partition("(")[2].removesuffix(")")
        return [part.split(", ") for part in arguments.split("; ")]


def _law(call: str, name: str, formula: str, bits: float, baseline: bool = True, **kinds: str) -> FamiliarLaw:
    return FamiliarLaw(call, name, formula, bits, kinds, takes_baseline=baseline)


# fmt: off
CATALOG: dict[str, tuple[FamiliarLaw, ...]] = {
    "Powers and logarithms": (
        _law("power_law(x; a, b)", "power law (allometry, Freundlich)", "a*x^b", 5, b="exponent"),
        _law("inverse_law(x; a)", "inverse proportion (Boyle)", "a/x", 6),
        _law("inverse_square(x; a)", "inverse-square power law", "a/x^2", 7),
        _law("square_root_law(x; a)", "square-root power law (diffusion, Torricelli)", "a*sqrt(x)", 6),
        _law("inverse_square_root(x; a)", "inverse-square-root power law (Cottrell, Hall-Petch)", "a/sqrt(x)", 8),
        _law("three_halves_law(x; a)", "three-halves power law (Kepler, Child, Hertz)", "a*x^(3/2)", 7),
        _law("logarithmic(x; a, b)", "logarithmic law (Nernst, Tafel, Weber-Fechner)", "a + b*log(x)", 5),
        _law("elovich(x; a, x0)", "logarithmic rise (Elovich, Szyszkowski)", "a*log(1 + x/x0)", 8, False, x0="scale"),
        _law("hyperbola(x; a, c)", "hyperbola (Curie-Weiss, second-order decay)", "a/(x + c)", 6, False, c="shift"),
        _law("shifted_power(x; a, c, b)", "shifted power law (Omori, Arps)", "a*(x + c)^b", 8, False,
             c="shift", b="exponent"),
        _law("critical_power(x; a, xc, b)", "critical power law (Watson)", "a*(xc - x)^b", 9, False,
             xc="ceiling", b="exponent"),
        _law("cutoff_power(x; a, b, k)", "power law with a cut-off (gamma variate, Wood, Schechter)",
             "a*x^b*exp(-k*x)", 7, False, b="exponent", k="rate"),
    ),
    "Growth and decay": (
        _law("exponential_growth(x; a, k)", "exponential growth", "a*exp(k*x)", 5, k="rate"),
        _law("exponential_decay(x; a, k)", "exponential decay (first-order, Beer-Lambert)", "a*exp(-k*x)", 5, False,
             k="rate"),
        _law("exponential_approach(x; plateau, y0, k)", "exponential approach (Newton's cooling, von Bertalanffy)",
             "plateau + (y0 - plateau)*exp(-k*x)", 5, k="rate"),
        _law("exponential_rise(x; plateau, k)", "exponential rise (Mitscherlich, oxygen demand)",
             "plateau*(1 - exp(-k*x))", 5, False, k="rate"),
        _law("biexponential(x; a1, k1, a2, k2)", "biexponential decay (two compartments)",
             "a1*exp(-k1*x) + a2*exp(-k2*x)", 6, k1="faster rate", k2="rate"),
        _law("bateman(x; a, ke, ka)", "absorption and elimination (Bateman)", "a*(exp(-ke*x) - exp(-ka*x))", 6.5,
             ke="rate", ka="faster rate"),
        _law("stretched_exponential(x; a, tau, beta)", "stretched exponential (Kohlrausch, Weibull)",
             "a*exp(-(x/tau)^beta)", 7.5, tau="scale", beta="power"),
        _law("ricker(x; a, k)", "Ricker curve (surge function)", "a*x*exp(-k*x)", 7.5, k="rate"),
        _law("burst(x; a, k, v)", "burst kinetics (primary creep)", "a*(1 - exp(-k*x)) + v*x", 9, False, k="rate"),
        _law("linear_quadratic(x; a, alpha, beta)", "linear-quadratic survival", "a*exp(-alpha*x*(1 + x/beta))", 9.5,
             False, alpha="rate", beta="scale"),
        _law("diode(x; Is, Vt)", "Shockley diode", "Is*(exp(x/Vt) - 1)", 9, False, Vt="scale"),
    ),
    "Temperature": (
        _law("arrhenius(T; A, B)", "Arrhenius (Clausius-Clapeyron, van 't Hoff)", "A*exp(-B/T)", 5.5, False,
             B="activation"),
        _law("antoine(T; A, B, C)", "Antoine (Vogel-Fulcher-Tammann)", "A*exp(-B/(T + C))", 8.5, False,
             B="activation", C="shift"),
        _law("modified_arrhenius(T; A, n, B)", "modified Arrhenius (Eyring, Richardson)", "A*T^n*exp(-B/T)", 9.5, False,
             n="exponent", B="activation"),
        _law("sutherland(T; a, S)", "Sutherland viscosity", "a*T^(3/2)/(T + S)", 10, False, S="scale"),
        _law("planck_frequency(x; a, x0)", "Planck spectrum by frequency", "a*x^3/(exp(x/x0) - 1)", 10, False,
             x0="scale"),
        _law("planck_wavelength(x; a, x0)", "Planck spectrum by wavelength", "a/(x^5*(exp(x0/x) - 1))", 10, False,
             x0="scale"),
    ),
    "Saturation and dose response": (
        _law("michaelis_menten(x; Vmax, Km)", "Michaelis-Menten (Langmuir, Monod)", "Vmax*x/(Km + x)", 5, Km="scale"),
        _law("hill(x; Vmax, K, n)", "Hill (Sips)", "Vmax*x^n/(K^n + x^n)", 6, False, K="scale", n="power"),
        _law("log_logistic(x; top, EC50, n)", "log-logistic dose response", "top/(1 + (x/EC50)^n)", 6, False,
             EC50="scale", n="power"),
        _law("logistic4(x; y0, plateau, EC50, n)", "four-parameter logistic dose response",
             "plateau + (y0 - plateau)/(1 + (x/EC50)^n)", 6, EC50="scale", n="power"),
        _law("logistic5(x; y0, plateau, c, n, g)", "five-parameter logistic dose response",
             "plateau + (y0 - plateau)/(1 + (x/c)^n)^g", 10, c="scale", n="power", g="power"),
        _law("hormesis(x; top, f, c, n)", "hormesis (Brain-Cousens)", "top*(1 + x/f)/(1 + (x/c)^n)", 10, False,
             f="scale", c="scale", n="power"),
        _law("substrate_inhibition(x; Vmax, Km, Ki)", "substrate inhibition (Haldane)", "Vmax*x/(Km + x + x^2/Ki)", 8,
             False, Km="scale", Ki="scale"),
        _law("two_site_binding(x; B1, K1, B2, K2)", "two-site binding", "B1*x/(K1 + x) + B2*x/(K2 + x)", 9, False,
             K1="scale", K2="scale"),
        _law("total_binding(x; Bmax, Kd, slope)", "saturable plus linear binding", "Bmax*x/(Kd + x) + slope*x", 9,
             False, Kd="scale"),
        _law("holling3(x; Vmax, K)", "Holling type III response", "Vmax*x^2/(K^2 + x^2)", 9, False, K="scale"),
        _law("tanh_saturation(x; ymax, K)", "tanh saturation (Jassby-Platt)", "ymax*tanh(x/K)", 9, False, K="scale"),
        _law("toth(x; qmax, K, n)", "Toth isotherm", "qmax*x/(K^n + x^n)^(1/n)", 10, False, K="scale", n="power"),
        _law("bet(x; qm, K, p0)", "BET isotherm", "qm*x/((K + x)*(1 - x/p0))", 10, False, K="scale", p0="ceiling"),
    ),
    "Sigmoids": (
        _law("logistic(x; plateau, x0, width)", "logistic growth", "plateau/(1 + exp((x0 - x)/width))", 5, False,
             x0="location", width="width"),
        _law("boltzmann(x; y0, plateau, x0, width)", "Boltzmann sigmoid",
             "y0 + (plateau - y0)/(1 + exp((x0 - x)/width))", 5, x0="location", width="width"),
        _law("fermi(x; top, x0, width)", "falling logistic (Fermi-Dirac)", "top/(1 + exp((x - x0)/width))", 7, False,
             x0="location", width="width"),
        _law("gompertz(x; plateau, x0, width)", "Gompertz growth", "plateau*exp(-exp((x0 - x)/width))", 6,
             x0="location", width="width"),
        _law("richards(x; plateau, x0, width, p)", "Richards growth", "plateau/(1 + exp((x0 - x)/width))^p", 8, False,
             x0="location", width="width", p="power"),
        _law("weibull_growth(x; plateau, tau, n)", "Weibull growth (Avrami)", "plateau*(1 - exp(-(x/tau)^n))", 7.5,
             False, tau="scale", n="power"),
        _law("chapman_richards(x; plateau, k, p)", "Chapman-Richards growth", "plateau*(1 - exp(-k*x))^p", 8, False,
             k="rate", p="power"),
        _law("arctan_step(x; y0, a, x0, width)", "arctangent step", "y0 + a*atan((x - x0)/width)", 9,
             x0="location", width="width"),
    ),
    "Peaks": (
        _law("gaussian(x; height, center, sigma)", "Gaussian peak", "height*exp(-(x - center)^2/(2*sigma^2))", 6,
             center="peak", sigma="width"),
        _law("half_gaussian(x; height, sigma)", "Gaussian about 0 (beam profile, Guinier)",
             "height*exp(-x^2/(2*sigma^2))", 9, sigma="scale"),
        _law("lorentzian(x; height, center, gamma)", "Lorentzian peak", "height/(1 + ((x - center)/gamma)^2)", 7,
             center="peak", gamma="width"),
        _law("pseudo_voigt(x; height, center, width, eta)", "pseudo-Voigt peak",
             "height*(eta/(1 + ((x - center)/width)^2) + (1 - eta)*2^(-((x - center)/width)^2))", 9.5,
             center="peak", width="width", eta="fraction"),
        _law("moffat(x; height, center, width, beta)", "Moffat peak (Pearson VII)",
             "height/(1 + ((x - center)/width)^2)^beta", 10, center="peak", width="width", beta="power"),
        _law("lognormal(x; height, mode, sigma)", "log-normal peak", "height*exp(-log(x/mode)^2/(2*sigma^2))", 8,
             mode="peak", sigma="power"),
        _law("sech_squared(x; height, center, width)", "logistic peak (Hubbert)", "height/cosh((x - center)/width)^2",
             10, center="peak", width="width"),
        _law("gumbel(x; a, center, width)", "Gumbel peak", "a*exp((center - x)/width - exp((center - x)/width))", 10,
             center="peak", width="width"),
        _law("resonance(x; a, x0, gamma)", "resonance of a driven oscillator", "a/sqrt((x0^2 - x^2)^2 + (gamma*x)^2)",
             9, False, x0="peak", gamma="width"),
        _law("maxwell(x; a, v)", "Maxwell-Boltzmann distribution", "a*x^2*exp(-(x/v)^2)", 10, False, v="scale"),
    ),
    "Waves": (
        _law("sinusoid(x; amplitude, period, x0)", "sinusoid", "amplitude*sin(2*pi*(x - x0)/period)", 6,
             period="period", x0="origin"),
        _law("damped_sinusoid(x; amplitude, k, period, x0)", "damped oscillation",
             "amplitude*exp(-k*x)*sin(2*pi*(x - x0)/period)", 7.5, k="rate", period="period", x0="origin"),
        _law("seasonal_trend(x; y0, slope, amplitude, period, x0)", "sinusoid on a trend",
             "y0 + slope*x + amplitude*sin(2*pi*(x - x0)/period)", 8.5, period="period", x0="origin"),
    ),
    "Mechanics and instruments": (
        _law("low_pass(x; gain, cutoff)", "first-order low-pass filter", "gain/sqrt(1 + (x/cutoff)^2)", 9, False,
             cutoff="scale"),
        _law("high_pass(x; gain, cutoff)", "first-order high-pass filter", "gain*x/sqrt(cutoff^2 + x^2)", 10, False,
             cutoff="scale"),
        _law("quadrature_sum(x; y0, x0)", "sum in quadrature (impedance, beam waist)", "y0*sqrt(1 + (x/x0)^2)", 9,
             False, x0="scale"),
        _law("van_deemter(x; A, B, C)", "van Deemter curve", "A + B/x + C*x", 9),
        _law("lorentz_factor(x; y0, c)", "Lorentz factor (Prandtl-Glauert)", "y0/sqrt(1 - (x/c)^2)", 10, False,
             c="ceiling"),
        _law("carreau(x; eta0, x0, m)", "Carreau viscosity", "eta0/(1 + (x/x0)^2)^m", 10, False, x0="scale", m="power"),
        _law("lennard_jones(r; A, B)", "Lennard-Jones potential", "A/r^12 - B/r^6", 10, False),
    ),
    "Two and three inputs": (
        _law("power_law2(x, z; a, b, c)", "power law in two inputs (Cobb-Douglas)", "a*x^b*z^c", 5,
             b="exponent", c="exponent of z"),
        _law("power_law3(x, z, w; a, b, c, d)", "power law in three inputs", "a*x^b*z^c*w^d", 6,
             b="exponent", c="exponent of z", d="exponent of w"),
        _law("rate_law(c, T; A, n, B)", "Arrhenius rate law (Norton creep)", "A*c^n*exp(-B/T)", 8, False,
             n="exponent", B="activation of T"),
        _law("competitive_inhibition(s, i; Vmax, Km, Ki)", "competitive inhibition", "Vmax*s/(Km*(1 + i/Ki) + s)", 8,
             False, Km="scale", Ki="scale of i"),
        _law("uncompetitive_inhibition(s, i; Vmax, Km, Ki)", "uncompetitive inhibition", "Vmax*s/(Km + s*(1 + i/Ki))",
             9, False, Km="scale", Ki="scale of i"),
        _law("noncompetitive_inhibition(s, i; Vmax, Km, Ki)", "non-competitive inhibition",
             "Vmax*s/((Km + s)*(1 + i/Ki))", 9, False, Km="scale", Ki="scale of i"),
        _law("double_monod(a, b; Vmax, Ka, Kb)", "two-substrate saturation (double Monod)",
             "Vmax*a*b/((Ka + a)*(Kb + b))", 9, False, Ka="scale", Kb="scale of b"),
        _law("ping_pong(a, b; Vmax, Ka, Kb)", "ping-pong kinetics", "Vmax*a*b/(Kb*a + Ka*b + a*b)", 10, False,
             Ka="scale", Kb="scale of b"),
    ),
}
# fmt: on

LAWS = {law.function: law for group in CATALOG.values() for law in group}
