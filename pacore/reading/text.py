"""Text files, in the encodings that people's programs save them in."""

from contextlib import suppress
from pathlib import Path

from pacore.base.arguments import checked
from pacore.base.errors import InputError

MAX_TEXT_BYTES = 64_000_000


@checked
def read_text(path: str | Path) -> str:
    """A file's text, whether it was saved as UTF-8, UTF-16 or Windows-1252."""
    text = _decoded(read_bytes(Path(path)))
    if text is None or "\0" in text:
        raise InputError(
            f"{path}: holds binary data, where text was expected. Check that it is the right file. "
            "Save a spreadsheet as CSV or .xlsx, with that suffix."
        )
    return text.replace("\r\n", "\n").replace("\r", "\n")


def _decoded(data: bytes) -> str | None:
    with suppress(UnicodeDecodeError):  # The usual case need not wait for bs4's import.
        return data.decode("utf-8-sig")
    from bs4 import UnicodeDammit

    return UnicodeDammit(data, user_encodings=["windows-1252"]).unicode_markup


def read_bytes(path: Path) -> bytes:
    try:
        if (size := path.stat().st_size) > MAX_TEXT_BYTES:
            raise InputError(
                f"{path}: holds {size / 1e6:,.0f} MB, and the limit for text and tables is "
                f"{MAX_TEXT_BYTES / 1e6:.0f} MB. Check that it is the right file, or split it."
            )
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"{path}: cannot be read ({error.strerror}). Check the path.") from None
