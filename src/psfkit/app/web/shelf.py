"""The files of a server's visitors. Requests know them by random tokens, never by a path."""

import re
import secrets
import shutil
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath

from psfkit.errors import PsfkitError, naming

LARGEST_UPLOAD = 1 << 30
MOST_BYTES, MOST_FILES = 8 << 30, 2000  # beyond these, what was used longest ago is dropped
LONGEST_NAME = 200


@dataclass(frozen=True)
class Item:
    token: str
    name: str  # as the visitor knows it
    path: Path


class Shelf:
    def __init__(self, folder: Path) -> None:
        self.folder, self._lock = folder, threading.Lock()
        self._items: dict[str, Item] = {}
        self._sizes: dict[str, int] = {}

    @contextmanager
    def new(self, name: str) -> Iterator[Item]:
        """Yield a place for a file, which is on the shelf once it has been written.

        Of its name, only a plain suffix reaches the disk.
        """
        token, name = secrets.token_hex(16), PureWindowsPath(name).name[-LONGEST_NAME:] or "file"
        suffix = re.search(r"\.[A-Za-z0-9]{1,12}\Z", name)
        item = Item(token, name, self.folder / token / ("file" + (suffix[0] if suffix else "")))
        try:
            with naming(name):
                item.path.parent.mkdir()
            yield item
            size = item.path.stat().st_size
        except BaseException:
            self.drop(item)
            raise
        with self._lock:
            self._items[token], self._sizes[token] = item, size
            while sum(self._sizes.values()) > MOST_BYTES or len(self._items) > MOST_FILES:
                self._drop(next(iter(self._items.values())))

    def _drop(self, item: Item) -> None:
        self._items.pop(item.token, None)
        self._sizes.pop(item.token, None)
        shutil.rmtree(item.path.parent, ignore_errors=True)

    def drop(self, item: Item) -> None:
        with self._lock:
            self._drop(item)

    def __getitem__(self, token: str) -> Item:
        with self._lock:
            if not (item := self._items.pop(token, None)):
                raise PsfkitError("that file is no longer here: add it again")
            self._items[token] = item
        return item

    def named(self, message: str) -> str:
        """Return a message with the visitor's names in place of paths, and no options' dashes."""

        def name(found: re.Match[str]) -> str:
            return item.name if (item := self._items.get(found[1])) else "a file"

        message = re.sub(r"give --(?=age|lens)", "give the ", message)
        return re.sub(re.escape(str(self.folder)) + r"[\\/](\w+)[\\/]file(\.\w+)?", name, message)
