"""Any formula and any saved file gives a result or a clear error, without hanging or filling the memory."""

import subprocess
import sys
from pathlib import Path

import pytest

pytest.importorskip("resource")


@pytest.mark.parametrize(("kind", "count"), [("formulas", 250), ("forms", 150), ("files", 1000)])
def test_random_input_works_or_is_refused(kind, count):
    words = [sys.executable, Path(__file__).with_name("fuzzing.py"), kind, "0", str(count)]
    run = subprocess.run(words, capture_output=True, text=True)
    assert run.returncode == 0, run.stderr[-6000:]
    assert count / 20 < int(run.stdout) < count * 0.9
