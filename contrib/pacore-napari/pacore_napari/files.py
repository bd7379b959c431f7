"""Writes a file whole, or not at all."""

from collections.abc import Callable
from pathlib import Path

import pacore


def replace(path: Path, write: Callable[[Path], object]) -> None:
    """The file is either as it was or whole, even if the disk is full."""
    path = path.resolve()
    staged = path.with_name(f".{path.name}.part")
    try:
        write(staged)
        if path.exists():
            staged.chmod(path.stat().st_mode)
        staged.replace(path)
    except OSError as error:
        raise pacore.InputError(
            f"{path}: cannot be written ({error.strerror}). Close it in other programs, and check "
            "that you may write in its folder."
        ) from None
    finally:
        if staged.is_file():
            staged.unlink()
