"""The files of a server's visitors. Requests know them by random tokens, never by a path."""

import re
import secrets
import shutil
import threading
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath

from psfkit.errors import PsfkitError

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

    def new(self, name: str) -> Item:
        """Return a place for a file. Of its name, only a plain suffix reaches the disk."""
        token, name = secrets.token_hex(16), PureWindowsPath(name).name[-LONGEST_NAME:] or "file"
        suffix = re.search(r"\.[A-Za-z0-9]{1,12}\Z", name)
        item = Item(token, name, self.folder / token / ("file" + (suffix[0] if suffix else "")))
        item.path.parent.mkdir()
        with self._lock:
            self._items[token] = item
            sizes = {
                one: sum(f.stat().st_size for f in one.path.parent.glob("[!.]*"))
                for one in self._items.values()
            }
            while sum(sizes.values()) > MOST_BYTES or len(sizes) > MOST_FILES:
                del sizes[oldest := next(iter(sizes))]
                self._drop(oldest)
        return item

    def _drop(self, item: Item) -> None:
        self._items.pop(item.token, None)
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
