"""Showing a recorded game: as text, and as an animated picture."""

import io
import re
import struct
from collections.abc import Iterator

from PIL import Image

from ...envs import Position
from ...envs.render import render_image, render_text
from ...runtime.errors import InputError
from ...runtime.files import Kind, PathLike, write_atomically
from ..terminal import printable
from .record import Record, describe_result

MAX_FRAMES = 2000
LAST_FRAME_SECONDS = 3
COMMENT = b"A game, drawn by Trono"
# One of ours is known by its comment, or by the size that an 8 by 8 board gives it.
ANIMATION = Kind("an animation", b"(?s)GIF89a(%b|.*%b)" % (re.escape(struct.pack("<2H", 816, 512)), COMMENT))


def caption(record: Record) -> str:
    players = f"{record.white} (White) against {record.black} (Black)"
    length = f"{len(record.actions)} action{'s' * (len(record.actions) != 1)}"
    return printable(f"{players}: {describe_result(record.result)} after {length}")


def text_frames(record: Record) -> Iterator[str]:
    return (render_text(*frame) for frame in _frames(record))


def write_gif(path: PathLike, record: Record, seconds: float = 0.6) -> None:
    """A frame for each position, shown for `seconds`."""
    if len(record.actions) >= MAX_FRAMES:
        raise InputError(
            f"a GIF may have {MAX_FRAMES:,} frames, and this game needs {len(record.actions) + 1:,}"
        )
    frames = _frames(record)
    # One palette for all frames lets the file hold only what changes between them.
    shown = [Image.fromarray(render_image(*frame)) for frame in frames[:: max(len(frames) // 4, 1)]]
    strip = Image.new("RGB", (shown[0].width, shown[0].height * len(shown)))
    for place, image in enumerate(shown):
        strip.paste(image, (0, place * image.height))
    palette = strip.quantize(255)
    images = (Image.fromarray(render_image(*frame)) for frame in frames)
    first, *rest = (image.quantize(palette=palette, dither=Image.Dither.NONE) for image in images)
    durations = [max(round(1000 * seconds), 20)] * len(rest) + [1000 * LAST_FRAME_SECONDS]
    content = io.BytesIO()
    first.save(content, "GIF", save_all=True, append_images=rest, duration=durations, loop=0, comment=COMMENT)
    write_atomically(path, content.getvalue())


def _frames(record: Record) -> list[tuple[Position, str | None, tuple[int, ...]]]:
    return list(zip(record.positions(), (None, *record.actions), ((), *record.dice), strict=True))
