"""More rows than memory holds, in a temporary file, read back in a shuffled order."""

import array
import tempfile
import weakref
import zlib

import numpy as np

from ..envs.layout import Array
from ..runtime.errors import TronoError
from ..runtime.seeds import generator

BLOCK_ROWS = 128  # which are compressed together, and stay together until their window is shuffled
WINDOW_BLOCKS = 1024  # in memory at once


class Spool:
    """Rows of `int16`. Each epoch draws the blocks in a new order, and shuffles a window at a time."""

    def __init__(self, width: int) -> None:
        self.width = width
        self.checksum = 0  # of all rows
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        self._offsets = array.array("q", [0])  # of each block in the file, and of its end
        self._sizes = array.array("i")
        self._count = 0
        self._window_key = (-1, -1)  # its seed and its first row, counted through all epochs
        self._window = np.zeros((0, width), np.int16)

    def __len__(self) -> int:
        return self._count

    def append(self, rows: Array) -> None:
        try:
            self._file.seek(self._offsets[-1])
            for first in range(0, len(rows), BLOCK_ROWS):
                block = np.ascontiguousarray(rows[first : first + BLOCK_ROWS], np.int16)
                self.checksum = zlib.crc32(block.data, self.checksum)
                self._file.write(zlib.compress(block.data, level=1))
                self._offsets.append(self._file.tell())
                self._sizes.append(len(block))
            self._file.flush()
        except OSError as error:
            cause = f"cannot write in {tempfile.gettempdir()}: {error.strerror or error}"
            raise TronoError(f"{cause}; set TMPDIR to a folder with more room") from error
        self._count += len(rows)

    def take(self, start: int, count: int, seed: int) -> Array:
        """Rows `start` to `start + count` of the endless shuffled order that `seed` stands for."""
        parts = []
        while count:
            window_seed, first = self._window_key
            if window_seed != seed or not first <= start < first + len(self._window):
                first = self._load_window(start, seed)
            parts.append(self._window[start - first :][:count])
            start += len(parts[-1])
            count -= len(parts[-1])
        return np.concatenate(parts)

    def _load_window(self, row: int, seed: int) -> int:
        """Load the window that holds `row`, and return where it begins."""
        epoch, row_in_epoch = divmod(row, self._count)
        order = generator(seed, "blocks", epoch).permutation(len(self._sizes))
        # Equal windows, since a small last one would hold only a few games.
        windows = np.array_split(order, -(-len(order) // WINDOW_BLOCKS))
        block_sizes = np.asarray(self._sizes)
        ends = np.cumsum([block_sizes[blocks].sum() for blocks in windows])
        number = int(np.searchsorted(ends, row_in_epoch, side="right"))
        rows = np.concatenate([self._read(block) for block in np.sort(windows[number])])
        self._window = rows[generator(seed, "window", epoch, number).permutation(len(rows))]
        first = epoch * self._count + int(ends[number]) - len(rows)
        self._window_key = (seed, first)
        return first

    def _read(self, block: int) -> Array:
        self._file.seek(self._offsets[block])
        content = self._file.read(self._offsets[block + 1] - self._offsets[block])
        return np.frombuffer(zlib.decompress(content), np.int16).reshape(-1, self.width)
