"""The most that is read. Each limit lies far above what real data needs, and is checked before the work begins."""

from qa.runtime import errors

FILE_BYTES = 4 * 2**30  # of a question file, after decompression
CONTEXT_CHARACTERS = errors.CONTEXT_CHARACTERS
QUESTION_CHARACTERS = 100_000
VECTOR_LINE_BYTES = 2**20
YAML_BYTES = 2**20
YAML_VALUES = 100_000  # with aliases written out
YAML_DEPTH = 32
WEIGHTS = 4_000_000_000  # of a built-in model
SETTINGS = {
    "model.width": 16_384,
    "model.blocks": 256,
    "model.layers": 64,
    "model.convolutions": 64,
    "model.embedding_convolutions": 64,
    "model.kernel_size": 1001,
    "max_context": 2_000_000_000,  # tokens are counted in 32 bits
}
