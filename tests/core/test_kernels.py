"""Compiled code is kept on disk, and never outlives a change to what went into it."""

import importlib
import sys
from pathlib import Path

import pytest

SOURCES = {
    "numbers_": "GAIN = {gain}",
    "operations": """
from numba import extending

@extending.intrinsic
def start(_, number):
    return number(number), lambda context, builder, kinds, values: values[0].type({start})
""",
    "inner": """
from operations import start
from pacore import kernel

@kernel()
def shifted(number):
    return start(number) + {shift}
""",
    "outer": """
from inner import shifted
from numbers_ import GAIN
from pacore import kernel

@kernel()
def scaled(number):
    return GAIN * shifted(number)
""",
}


@pytest.fixture
def compiled(workdir, monkeypatch):
    """Writes the files that differ, and imports them anew, as another run would."""
    monkeypatch.syspath_prepend(workdir)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def forget():
        for name in SOURCES:
            sys.modules.pop(name, None)

    def run(**numbers):
        for name, source in SOURCES.items():
            path, text = Path(f"{name}.py"), source.format(**numbers)
            if not path.exists() or path.read_text() != text:
                path.write_text(text)
        forget()
        importlib.invalidate_caches()
        scaled = importlib.import_module("outer").scaled
        return scaled(0), bool(scaled.stats.cache_hits)

    yield run
    forget()


def test_a_kernel_is_compiled_again_only_after_a_change_to_something_that_it_imports(compiled):
    assert compiled(gain=2, start=10, shift=1) == (22, False)
    assert compiled(gain=2, start=10, shift=1) == (22, True)
    assert compiled(gain=2, start=200, shift=1) == (402, False)
    assert compiled(gain=2, start=200, shift=50) == (500, False)
    assert compiled(gain=30, start=200, shift=50) == (7500, False)
