"""Adds a command's new objects to the real repository. None is replaced, and none is stored under a false name."""

import hashlib
import re
import zlib
from typing import BinaryIO

from pygent.workspace.sandbox.git.folder import Folder
from pygent.workspace.sandbox.git.plumbing import Plumbing
from pygent.workspace.sandbox.git.state import UnsafeChangeError

_CHUNK_BYTES = 1 << 20
_OBJECT = re.compile(
    r"(objects/[0-9a-f]{2}/([0-9a-f]{38}|[0-9a-f]{62}))|objects/pack/pack-\w+\.idx|lfs/objects/../../[0-9a-f]{64}"
)


def new_objects(copy: Folder) -> set[str]:
    """The files of loose objects, packs and Git LFS objects in a private git folder."""
    return set(filter(_OBJECT.fullmatch, copy.scan(lambda name: name.startswith(("objects/", "lfs/")))))


def add_object(name: str, copy: Folder, original: Folder, plumbing: Plumbing) -> None:
    """Add one of `new_objects` to the original git folder, or raise an `UnsafeChangeError`."""
    if original.stamp(name):
        return
    if name.endswith(".idx"):  # git writes it last, so the pack is complete.
        stem = name.removesuffix(".idx")
        with copy.open(f"{stem}.pack") as pack:
            plumbing.add_pack(pack, is_promisor=bool(copy.stamp(f"{stem}.promisor")))
        return
    with copy.open(name) as source, original.replacing(name) as sink:
        if name.startswith("lfs/"):
            is_true = name.endswith(_copy_plain(source, sink))
        else:
            is_true = name.replace("/", "") == "objects" + _copy_compressed(source, sink, plumbing.algorithm)
        if not is_true:
            raise UnsafeChangeError(f"{name} does not match its name")


def _copy_plain(source: BinaryIO, sink: BinaryIO) -> str:
    digest = hashlib.sha256()
    while data := source.read(_CHUNK_BYTES):
        sink.write(data)
        digest.update(data)
    return digest.hexdigest()


def _copy_compressed(source: BinaryIO, sink: BinaryIO, algorithm: str) -> str:
    """Copy a loose object, and return its hash, or an empty string if it is damaged."""
    digest = hashlib.new(algorithm)
    inflater = zlib.decompressobj()
    try:
        while data := source.read(_CHUNK_BYTES >> 6):  # Small, since it can grow a thousand times.
            sink.write(data)
            digest.update(inflater.decompress(data))
            if inflater.unused_data:
                return ""
    except zlib.error:
        return ""
    return digest.hexdigest() if inflater.eof else ""
