"""Codecs: detection, and a module for each way that bytes are compressed."""

from fastsplit.codecs.codec import Block, Blocks, CompressionCodec, SplittableCompressionCodec
from fastsplit.codecs.factory import CompressionCodecFactory
from fastsplit.codecs.input import CompressedInput

__all__ = [
    "Block",
    "Blocks",
    "CompressedInput",
    "CompressionCodec",
    "CompressionCodecFactory",
    "SplittableCompressionCodec",
]
