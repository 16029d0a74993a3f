"""Any formula and any saved file gives a result or a clear error, without hanging or filling the memory."""

import contextlib
import json
import subprocess
import sys
from pathlib import Path

import pytest

import symciper
from tests import fuzzing

pytest.importorskip("resource")


@pytest.mark.parametrize(("kind", "count"), [("formulas", 250), ("forms", 40), ("files", 1000)])
def test_random_input_works_or_is_refused(kind, count):
    words = [sys.executable, Path(__file__).with_name("fuzzing.py"), kind, "0", str(count)]
    run = subprocess.run(words, capture_output=True, text=True)
    assert run.returncode == 0, run.stderr[-6000:]
    assert count / 20 < int(run.stdout) < count * 0.9


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(("key", "value"), [("sigma", 1e308), ("parameters", 1e308), ("shrinkage", 0)])
def test_an_extreme_number_in_any_new_file_works_or_is_refused(key, value, tmp_path):
    changed = 0
    for content in dict.fromkeys(fuzzing.list_saved_files()):
        data = json.loads(content)
        places = [
            parent for parent, slot in fuzzing.slots(data) if slot == key and isinstance(parent[key], float | int)
        ]
        if not places or "likelihood" not in data:
            continue
        for parent in places:
            parent[key] = value
        changed += 1
        (tmp_path / "model.json").write_text(json.dumps(data))
        with contextlib.suppress(symciper.InputError):
            fuzzing.use(symciper.load(tmp_path / "model.json"))
    assert changed
