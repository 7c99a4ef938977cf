"""The encoder's pass over a batch of a search, which is far larger and more padded than a batch in training."""

from torch import Tensor

from transloom.model import TransloomForConditionalGeneration

# Few enough for a layer's activations to stay in the processor's cache.
CHUNK_TOKENS = 2048


def encode_in_chunks(model: TransloomForConditionalGeneration, source: Tensor, source_mask: Tensor) -> Tensor:
    """The memory, (sentences, length, d_model). Each chunk leaves out the padding that all of its rows have."""
    if not source.is_cpu:
        return model.encoder(source, source_mask).last_hidden_state
    memory = model.output_projection.weight.new_zeros(*source.shape, model.config.d_model)
    lengths = source_mask.sum(1).tolist()
    start = 0
    while start < len(source):
        end = start + max(1, CHUNK_TOKENS // lengths[start])
        chunk = slice(start, end), slice(max(lengths[start:end]))
        memory[chunk] = model.encoder(source[chunk], source_mask[chunk]).last_hidden_state
        start = end
    return memory
