"""The scheduler's rules, in order of priority.

Before every step the scheduler asks the rules in this order, and works on the first task that has work left.
"""

from symciper.discovery.guard import schedule_lower_degrees
from symciper.discovery.polynomials import schedule_polynomials
from symciper.discovery.variants import schedule_all_rows, schedule_other_noises, schedule_overshoot
from symciper.laws.rules import first_laws, laws
from symciper.piecewise.rules import pieces

RULES = (
    first_laws,
    schedule_other_noises,
    schedule_polynomials,
    laws,
    pieces,
    schedule_overshoot,
    schedule_all_rows,
    schedule_lower_degrees,
)
