"""Reads the streams that Spark's lz4, snappy and lzf codecs write.

Each is a row of blocks in the framing of a Java library, which the usual tools do not know. Only
the framing is read here: libraries decompress the blocks.
"""

import struct
from collections.abc import Callable, Iterator
from typing import IO

import cramjam
import lzf
import xxhash

# lz4-java allows no larger block. Spark's have 32 or 64 KiB unless it is told otherwise.
MAX_BLOCK_BYTES = 32 << 20

_LZ4 = b"LZ4Block"
_LZ4_HEADER = struct.Struct("<8sBIII")
_LZ4_STORED = 0x10
_LZ4_SEED = 0x9747B28C
_SNAPPY = b"\x82SNAPPY\0"
_LZF_STORED, _LZF_PACKED = b"ZV\0", b"ZV\1"


class DamagedBlockError(Exception):
    pass


def _read(stream: IO[bytes], size: int) -> bytes:
    data = stream.read(size)
    if len(data) < size:
        raise EOFError("it ends within a block")
    return data


def _headers(stream: IO[bytes], size: int) -> Iterator[bytes]:
    """Yields each block's header. The log of a running application may end after any block."""
    while first := stream.read(1):
        yield first + _read(stream, size - 1)


def _checked(size: int) -> int:
    if size > MAX_BLOCK_BYTES:
        raise DamagedBlockError(f"a block claims more than {MAX_BLOCK_BYTES >> 20} MiB")
    return size


def _lz4_blocks(stream: IO[bytes]) -> Iterator[bytes]:
    for header in _headers(stream, _LZ4_HEADER.size):
        magic, method, packed_size, size, checksum = _LZ4_HEADER.unpack(header)
        if magic != _LZ4:
            raise DamagedBlockError("an lz4 block has no header")
        block = _read(stream, _checked(packed_size))
        if method & 0xF0 != _LZ4_STORED:
            packed, unpacked = block, bytearray(_checked(size))
            cramjam.lz4.decompress_block_into(packed, unpacked, size)
            block = bytes(unpacked)
        # An empty block marks a stream's end. The checksum has only 28 bits.
        if size and xxhash.xxh32_intdigest(block, _LZ4_SEED) & 0xFFFFFFF != checksum:
            raise DamagedBlockError("an lz4 block fails its checksum")
        yield block


def _snappy_blocks(stream: IO[bytes]) -> Iterator[bytes]:
    for header in _headers(stream, 4):
        if header == _SNAPPY[:4]:  # A stream starts here, with its name and two version numbers.
            _read(stream, 12)
            continue
        packed = _read(stream, _checked(int.from_bytes(header, "big")))
        _checked(cramjam.snappy.decompress_raw_len(packed))
        yield bytes(cramjam.snappy.decompress_raw(packed))


def _lzf_blocks(stream: IO[bytes]) -> Iterator[bytes]:
    for header in _headers(stream, 5):
        kind, packed_size = struct.unpack(">3sH", header)
        if kind == _LZF_STORED:
            yield _read(stream, packed_size)
            continue
        if kind != _LZF_PACKED or not packed_size:
            raise DamagedBlockError("an lzf block has no header")
        size = int.from_bytes(_read(stream, 2), "big")
        try:
            block = lzf.decompress(_read(stream, packed_size), size)
        except ValueError:
            block = None
        if block is None or len(block) != size:
            raise DamagedBlockError("an lzf block cannot be decompressed")
        yield block


# Each reader stands under the bytes that its streams start with.
BLOCK_READERS: dict[bytes, Callable[[IO[bytes]], Iterator[bytes]]] = {
    _LZ4: _lz4_blocks,
    _SNAPPY: _snappy_blocks,
    _LZF_STORED: _lzf_blocks,
    _LZF_PACKED: _lzf_blocks,
}
BROKEN_BLOCK = (DamagedBlockError, cramjam.DecompressionError)
