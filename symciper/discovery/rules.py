"""The scheduler's rules, in order of priority.

Before every step the scheduler asks the rules in this order, and works on the first task that has work left.
"""

from symciper.discovery.guard import schedule_lower_degrees
from symciper.discovery.polynomials import schedule_polynomials
from symciper.discovery.variants import schedule_all_rows, schedule_other_noises, schedule_overshoot
from symciper.laws.rules import schedule_first_laws, schedule_laws
from symciper.piecewise.rules import schedule_piecewise

RULES = (
    schedule_first_laws,
    schedule_other_noises,
    schedule_polynomials,
    schedule_laws,
    schedule_piecewise,
    schedule_overshoot,
    schedule_all_rows,
    schedule_lower_degrees,
)
