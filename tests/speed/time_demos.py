"""Every recipe's demo as a whole command."""

from pacore.pipeline import documents
from tests.speed.harness import command


def measure():
    for name, path in documents.recipes().items():
        if "demo" in documents.load(path):
            yield command(f"pacore demo {name}", "demo", name, repeats=2)
