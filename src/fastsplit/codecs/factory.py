"""Decides which codec a file needs."""

from collections.abc import Iterable
from typing import ClassVar

from fastsplit.codecs.bzip2 import Bzip2Codec
from fastsplit.codecs.codec import HEAD_SIZE, CompressionCodec
from fastsplit.codecs.gzip import BgzfCodec, DeflateCodec, GzipCodec
from fastsplit.codecs.hadoop import HadoopLz4Codec, HadoopSnappyCodec
from fastsplit.codecs.lz4 import Lz4Codec
from fastsplit.codecs.snappy import SnappyCodec
from fastsplit.codecs.xz import XzCodec
from fastsplit.codecs.zstd import ZstdCodec
from fastsplit.errors import ConfigError, CorruptDataError, UnsupportedFormatError
from fastsplit.splits import FileSplit
from fastsplit.storage.store import Source
from fastsplit.storage.stores import Stores

# Read as lines these would give garbage. Each magic has a byte that text does not.
_REFUSED_MAGICS = {
    b"PK\x03\x04": "zip",
    b"PK\x05\x06": "zip",
    b"\x89LZO": "LZO",
    b"PAR1\x15": "Parquet",
    b"ORC\x00": "ORC",
    b"Obj\x01": "Avro",
    b"SEQ\x06": "SequenceFile",
    b"7z\xbc\xaf": "7z",
    b"Rar!\x1a": "RAR",
    b"LZIP\x01": "lzip",
    b"\x1f\x9d": "compress (.Z)",
    b"\x02\x21\x4c\x18": "legacy LZ4",
}
_REFUSED_SUFFIXES = {
    ".zip": "zip",
    ".lzo": "LZO",
    ".lzo_deflate": "LZO",
    ".parquet": "Parquet",
    ".lzma": "LZMA",
}


class CompressionCodecFactory:
    """Finds a file's codec from its first bytes, or from its suffix for codecs that have no magic.

    A factory knows `codecs`, and after them those that were registered when it was made.
    """

    _registered: ClassVar[list[CompressionCodec]] = [
        BgzfCodec(),
        GzipCodec(),
        Bzip2Codec(),
        XzCodec(),
        Lz4Codec(),
        ZstdCodec(),
        SnappyCodec(),
        DeflateCodec(),
        HadoopSnappyCodec(),
        HadoopLz4Codec(),
    ]
    _default: ClassVar["CompressionCodecFactory | None"] = None

    def __init__(self, codecs: Iterable[CompressionCodec] = ()) -> None:
        self.codecs = (*codecs, *self._registered)
        self._magics = (*_REFUSED_MAGICS, *(magic for codec in self.codecs for magic in codec.magics))
        self._first_bytes = frozenset(magic[:1] for magic in self._magics)
        suffixes = (*_REFUSED_SUFFIXES, *(suffix for codec in self.codecs for suffix in codec.suffixes))
        self._extensions = frozenset(suffix.rpartition(".")[2] for suffix in suffixes)

    @classmethod
    def register(cls, codec: CompressionCodec) -> None:
        """Make `codec` known, ahead of the others, to every format and reader created from now on."""
        if not isinstance(codec, CompressionCodec):
            raise ConfigError(f"expected an instance of a CompressionCodec, got {codec!r}")
        cls._registered.insert(0, codec)
        CompressionCodecFactory._default = None

    @classmethod
    def default(cls) -> "CompressionCodecFactory":
        """The factory of the registered codecs."""
        if CompressionCodecFactory._default is None:
            CompressionCodecFactory._default = CompressionCodecFactory()
        return CompressionCodecFactory._default

    def get_codec_by_name(self, name: str) -> CompressionCodec:
        for codec in self.codecs:
            if codec.name == name.lower():
                return codec
        names = ", ".join(sorted(codec.name for codec in self.codecs))
        raise ConfigError(f"there is no codec {name!r}", remedy=f'Choose "auto", None or one of {names}')

    def get_codec(self, path: str) -> CompressionCodec | None:
        """The codec of the file at `path`, or None if it is plain."""
        split, stores = FileSplit(path, 0, 0), Stores()
        source = stores.of(split.path).open(split)
        try:
            return self.detect(source)
        finally:
            source.close()

    def is_plain(self, path: str, head: bytes) -> bool:
        """A quick test that passes only plain files, and nearly all of them."""
        if head[:1] in self._first_bytes and head.startswith(self._magics):
            return False
        return path.rpartition(".")[2].lower() not in self._extensions

    def detect(self, source: Source) -> CompressionCodec | None:
        """The codec of an open file, or None if it is plain or empty."""
        head = source.head(1 if source.is_stream else HEAD_SIZE)
        # A live stream is kept waiting for more bytes only if it may be compressed.
        while source.is_stream and len(head) < HEAD_SIZE and self._may_be_magic(head):
            if head == (head := source.head(len(head) + 1)):
                break
        if not head or self.is_plain(source.path, head):
            return None
        name = source.path.lower()
        for codec in self.codecs:
            if head.startswith(codec.magics) and codec.recognises(head):
                return codec
        for codec in self.codecs:
            if not codec.magics and name.endswith(codec.suffixes):
                return codec
        refused = [kind for magic, kind in _REFUSED_MAGICS.items() if head.startswith(magic)]
        refused += [kind for suffix, kind in _REFUSED_SUFFIXES.items() if name.endswith(suffix)]
        if refused:
            remedy = "Unpack or convert it first, or pass codec=None to read its bytes as they are"
            raise UnsupportedFormatError(f"{refused[0]} files are not supported", source.path, None, remedy)
        for codec in self.codecs:
            if name.endswith(codec.suffixes):
                problem = f"the name says {codec.name}, but the content is not, or is damaged"
                raise CorruptDataError(problem, source.path, 0, "Rename a plain file, or pass codec=None")
        return None

    def _may_be_magic(self, head: bytes) -> bool:
        return any(magic.startswith(head[: len(magic)]) for magic in self._magics)
