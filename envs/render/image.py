"""Drawing a position with pillow, in the DejaVu font that matplotlib brings."""

import functools
import importlib.util
import io
import math
import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from ..grid import FILE_NAMES, Grid
from ..layout import DIE_FACES, Array
from .text import Position, headline, named_squares

CELL = 56
MARGIN = 32
PANEL = 304
PANEL_LEFT = 16  # of the margin beside the board, since a letter may lean into it
BLOCK = 16  # video encoders want a picture's sides to be multiples of this
LEAST_RANKS = 5  # the panel is as tall as a board of this many
TEXT_WIDTH = PANEL - MARGIN
LARGE_CELL = 40  # on a board beyond 8 by 8
DIAGRAM = 512  # the side of the text in which a game draws itself
HEXAGON_RISE = math.sqrt(3) / 2  # from one rank to the next, in cells
SUPERSAMPLING = 4  # pillow does not smooth the edges of shapes

PAPER = "#f6f1e7"
INK = "#26221e"
FAINT = "#857b6d"
GOLD = "#a8741a"
SQUARE_COLOURS = ("#a98a68", "#ecdcc0")  # dark, then light
TOUCHED_COLOURS = ("#9fae62", "#d3dc96")
MARKED_COLOUR = "#f0c75e"
CHESS_LETTERS = "KQRBNPkqrbnp"
TO_SYMBOLS = str.maketrans(CHESS_LETTERS, "♔♕♖♗♘♙♚♛♜♝♞♟")
PIPS = {1: (4,), 2: (2, 6), 3: (2, 4, 6), 4: (0, 2, 6, 8), 5: (0, 2, 4, 6, 8), 6: (0, 2, 3, 5, 6, 8)}


def render_image(position: Position, last_action: str | None = None, dice: Sequence[int] = ()) -> Array:
    """What `render_text` shows, as an RGB `uint8` array whose shape is the same throughout a game."""
    game = position.game
    details = game.describe(position.state)
    if game.encoding.grid.ranks:
        board = _draw_board(position, named_squares(last_action))
    elif game.draws_itself:
        board = _draw_diagram("\n".join(details.values()))
        details = {}
    else:
        board = Image.new("RGB", (MARGIN, _side(LEAST_RANKS * CELL)), PAPER)
    panel = Image.new("RGB", (PANEL_LEFT + PANEL, board.height), PAPER)
    _draw_heading(panel, headline(position), last_action, dice, game.die_faces)
    _draw_details(panel, details)
    return np.hstack([np.array(board)[:, :-PANEL_LEFT], np.array(panel)])


def render_png(position: Position) -> bytes:
    Image.fromarray(render_image(position)).save(file := io.BytesIO(), "PNG")
    return file.getvalue()


def _side(pixels: float) -> int:
    """Of a picture with this much between its margins."""
    return math.ceil((2 * MARGIN + pixels) / BLOCK) * BLOCK


def _draw_board(position: Position, touched: Sequence[str]) -> Image.Image:
    grid = position.game.encoding.grid
    cell = LARGE_CELL if grid.large else CELL
    width, height = _extent(grid, cell)
    image = Image.new("RGB", (_side(width), _side(max(height, LEAST_RANKS * CELL))), PAPER)
    pen = ImageDraw.Draw(image)
    if not grid.hexagonal:
        pen.rectangle((MARGIN - 2, MARGIN - 2, MARGIN + width + 1, MARGIN + height + 1), INK)
    for rank, file in np.ndindex(grid.shape):
        square = grid.names[grid.squares[rank, file]]
        x, y = _centre(grid, cell, rank, file)
        label = position.game.marked_squares.get(square)
        shade = 1 if grid.hexagonal else (rank + file) % 2
        fill = (
            TOUCHED_COLOURS[shade] if square in touched else MARKED_COLOUR if label else SQUARE_COLOURS[shade]
        )
        left = x - cell // 2
        top = y - cell // 2
        if grid.hexagonal:
            pen.regular_polygon((x, y, cell / math.sqrt(3)), 6, 30, fill, SQUARE_COLOURS[0])
        else:
            pen.rectangle((left, top, left + cell - 1, top + cell - 1), fill, GOLD if label else None, 3)
        if label:
            pen.text((x, y), label, GOLD, _font(10, bold=True), "mm")
        letter = position.piece_at(square)
        if letter:
            image.paste(piece := _piece(letter, cell), (left, top), piece)
    for file in range(grid.files):
        x, _ = _centre(grid, cell, 0, file)
        pen.text((x, MARGIN + height + 21), FILE_NAMES[file], FAINT, _font(13), "ms")
    for rank in range(grid.ranks):
        x, y = _centre(grid, cell, rank, 0)
        pen.text((x - cell // 2 - MARGIN // 2, y), str(rank + 1), FAINT, _font(13), "mm")
    return image


def _extent(grid: Grid, cell: int) -> tuple[int, int]:
    """The board's width and height."""
    if not grid.hexagonal:
        return cell * grid.files, cell * grid.ranks
    return round(cell * (grid.files + (grid.ranks - 1) / 2)), round(
        cell * HEXAGON_RISE * (grid.ranks + 1 / 3)
    )


def _centre(grid: Grid, cell: int, rank: int, file: int) -> tuple[int, int]:
    rows_above = grid.ranks - 1 - rank
    if not grid.hexagonal:
        return MARGIN + cell * file + cell // 2, MARGIN + cell * rows_above + cell // 2
    return MARGIN + round(cell * (file + (rank + 1) / 2)), MARGIN + round(
        cell * HEXAGON_RISE * (rows_above + 2 / 3)
    )


def _draw_diagram(text: str) -> Image.Image:
    image = Image.new("RGB", (DIAGRAM, DIAGRAM), PAPER)
    pen = ImageDraw.Draw(image)
    size = 24
    *_, width, height = pen.multiline_textbbox((0, 0), text, _font(size, mono=True), spacing=size // 6)
    size = max(1, int(size * min(1, (DIAGRAM - 2 * MARGIN) / max(width, height, 1))))
    pen.multiline_text((MARGIN, MARGIN), text, INK, _font(size, mono=True), spacing=size // 6)
    return image


def _draw_heading(
    image: Image.Image, headline: str, action: str | None, dice: Sequence[int], faces: int
) -> None:
    pen = ImageDraw.Draw(image)
    pen.text((PANEL_LEFT, MARGIN + 18), headline, INK, _fitting(headline, 22, bold=True), "ls")
    if action:
        if dice and faces != DIE_FACES:  # pips would misname a card
            action = f"{action}, drawing {', '.join(map(str, dice))}"
            dice = ()
        text = f"after {action}"
        pen.text((PANEL_LEFT, MARGIN + 48), text, FAINT, _fitting(text, 15), "ls")
        left = PANEL_LEFT + int(_font(15).getlength(text)) + 10
        for place, face in enumerate(dice):
            image.paste(die := _die(int(face), 24), (left + 29 * place, MARGIN + 31), die)
    pen.line((PANEL_LEFT, MARGIN + 68, PANEL_LEFT + TEXT_WIDTH, MARGIN + 68), SQUARE_COLOURS[1], 2)


def _draw_details(image: Image.Image, details: dict[str, str]) -> None:
    pen = ImageDraw.Draw(image)
    first = MARGIN + 82
    spacing = min(52, (image.height - MARGIN - first + 8) // max(len(details), 1))
    for place, (label, text) in enumerate(details.items()):
        top = first + spacing * place
        pen.text((PANEL_LEFT, top), label.upper(), FAINT, _font(10, bold=True))
        if re.fullmatch("[KQRBNP]+|[kqrbnp]+", text):  # some pieces of one side
            step = min(22, (TEXT_WIDTH - 6) // len(text))
            for column, letter in enumerate(text):
                image.paste(piece := _piece(letter, 24), (PANEL_LEFT - 2 + step * column, top + 14), piece)
        else:
            pen.text((PANEL_LEFT, top + 31), text, INK, _fitting(text, 16), "ls")


@functools.cache
def _piece(letter: str, size: int) -> Image.Image:
    """The font's white pieces are outlines, so each is drawn over the solid shape of the black one."""
    full = size * SUPERSAMPLING
    sprite = Image.new("RGBA", (full, full))
    pen = ImageDraw.Draw(sprite)
    font = _font(full)
    foot = (full // 2, full * 0.86)
    if letter in CHESS_LETTERS:
        pen.text(foot, letter.lower().translate(TO_SYMBOLS), "white", font, "ms", stroke_width=full // 64)
        pen.text(foot, letter.translate(TO_SYMBOLS), INK, font, "ms")
    else:  # a disc of its side's colour
        disc, ink = ("white", INK) if letter.isupper() else (INK, "white")
        pen.ellipse((full * 0.1, full * 0.1, full * 0.9, full * 0.9), disc, INK, full // 32)
        pen.text((full // 2, full // 2), letter.upper(), ink, _font(full // 3, bold=True), "mm")
    return sprite.resize((size, size), Image.Resampling.LANCZOS)


@functools.cache
def _die(face: int, size: int) -> Image.Image:
    full = size * SUPERSAMPLING
    sprite = Image.new("RGBA", (full, full))
    pen = ImageDraw.Draw(sprite)
    pen.rounded_rectangle((0, 0, full - 1, full - 1), full // 5, "white", INK, full // 20)
    for row, column in (divmod(pip, 3) for pip in PIPS[face]):
        x = full * (0.27 + 0.23 * column)
        y = full * (0.27 + 0.23 * row)
        radius = full * 0.085
        pen.ellipse((x - radius, y - radius, x + radius, y + radius), INK)
    return sprite.resize((size, size), Image.Resampling.LANCZOS)


def _fitting(text: str, size: int, bold: bool = False) -> ImageFont.FreeTypeFont:
    """The font at `size`, or as much smaller as `text` needs to fit the panel."""
    length = _font(size, bold).getlength(text)
    return _font(size if length <= TEXT_WIDTH else max(int(size * TEXT_WIDTH / length), 1), bold)


@functools.cache
def _font(size: int, bold: bool = False, mono: bool = False) -> ImageFont.FreeTypeFont:
    # Found without importing matplotlib, which is slow and writes to the user's home.
    matplotlib = importlib.util.find_spec("matplotlib")
    assert matplotlib
    folder = Path(str(matplotlib.origin)).parent / "mpl-data" / "fonts" / "ttf"
    return ImageFont.truetype(folder / f"DejaVuSans{'Mono' * mono}{'-Bold' if bold else ''}.ttf", size)
