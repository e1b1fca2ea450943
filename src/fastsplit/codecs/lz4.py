"""LZ4 frames, as the `lz4` command writes them."""

from collections.abc import Iterator

from fastsplit.codecs.codec import DECODED_PIECE, CompressionCodec
from fastsplit.codecs.input import PIECE, CompressedInput
from fastsplit.codecs.zstd import SKIPPABLE_MAGICS, skip_frame

_MAGIC = b"\x04\x22\x4d\x18"


class Lz4Codec(CompressionCodec):
    name = "lz4"
    suffixes = (".lz4",)
    magics = (_MAGIC, *SKIPPABLE_MAGICS)

    def recognises(self, head: bytes) -> bool:
        first_frame = 8 + int.from_bytes(head[4:8], "little") if head[:4] in SKIPPABLE_MAGICS else 0
        return head.startswith(_MAGIC, first_frame)

    def decode(self, input: CompressedInput) -> Iterator[bytes]:
        from lz4 import frame

        context = frame.create_decompression_context()
        while magic := input.peek(4):
            if magic in SKIPPABLE_MAGICS:
                skip_frame(input)
                continue
            if magic != _MAGIC:
                raise input.corrupt("no LZ4 frame begins here")
            ended, step = False, 64 << 10
            while not ended:
                data = input.read_some(PIECE)
                decoded, used, ended = frame.decompress_chunk(context, data, max_length=step)
                input.unread(len(data) - used)
                if not (data or decoded or ended):
                    raise input.cut_short()
                yield decoded
                step = min(2 * step, DECODED_PIECE)
