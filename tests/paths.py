"""Where the tests find their files."""

from pathlib import Path

# Saved models of earlier formats. They were fitted to simulated data, and must never be written again.
FIXTURES = Path(__file__).parent / "fixtures"
# Public data sets beside the checkout. The tests that read them are skipped without them.
PUBLIC_DATA = Path(__file__).parents[2] / "shared" / "data"
