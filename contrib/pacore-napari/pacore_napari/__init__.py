"""pacore in napari: look at scans and results, mark them, and try methods on them."""

from pathlib import Path
from typing import Any


def view(*inputs: str | Path, **keys: Any) -> Any:
    """Open scans, a manifest or a folder of results, and return napari's viewer.

    The keywords are the keys of `[data]`. Outside a notebook, it returns once the window is closed.
    """
    import napari

    from pacore_napari.window import Window

    viewer = napari.Viewer(title="pacore")
    Window.docked(viewer).open([Path(each) for each in inputs], keys)
    napari.run()
    return viewer
