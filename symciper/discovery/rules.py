"""The agenda's rules. Each bids for some neighbours of the promising searches, and the first has the first say."""

from symciper.discovery.guard import lower_degrees
from symciper.discovery.polynomials import polynomials
from symciper.discovery.variants import all_rows, other_noises, overshoot
from symciper.laws.rules import first_laws, laws
from symciper.piecewise.rules import pieces

RULES = (
    first_laws,
    other_noises,
    polynomials,
    laws,
    pieces,
    overshoot,
    all_rows,
    lower_degrees,
)
