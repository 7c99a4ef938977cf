"""The encoder and the decoder as ONNX graphs, with the inputs and outputs that transformers.js and Optimum expect.

The graphs are written out node by node, as `model/` has them in torch. A traced graph would fix the lengths, or need a
second copy of the decoder for the first step.
"""

import math
from itertools import count
from typing import Any

import numpy as np
from onnx import ModelProto, TensorProto, helper, numpy_helper
from torch import Tensor

from transloom.model import TransloomForConditionalGeneration

OPSET, IR_VERSION = 17, 8  # the first with LayerNormalization
MASKED = -1e9  # added to a score that may not count
Value = str  # the name of a tensor in a graph
KeysAndValues = tuple[Value, Value]


class _Graph:
    """Collects nodes and weights. With `int8`, each matrix is stored in 8 bits, and becomes 32 as it is loaded."""

    def __init__(self, config: Any, int8: bool) -> None:
        self.config, self._int8 = config, int8
        self._names = (f"t{number}" for number in count())
        self._nodes: list[Any] = []
        self._constants: list[Any] = []
        self._inputs: list[Any] = []
        self._outputs: list[Any] = []

    def input(self, name: str, kind: int, *shape: int | str) -> Value:
        self._inputs.append(helper.make_tensor_value_info(name, kind, shape))
        return name

    def output(self, name: str, value: Value, *shape: int | str, is_first: bool = False) -> None:
        self._nodes.append(helper.make_node("Identity", [value], [name]))
        place = 0 if is_first else len(self._outputs)
        self._outputs.insert(place, helper.make_tensor_value_info(name, TensorProto.FLOAT, shape))

    def op(self, kind: str, *inputs: Any, **attributes: Any) -> Value:
        """Adds a node. An input that is no value of the graph, such as a number, becomes a constant."""
        names = [value if isinstance(value, str) else self._constant(np.asarray(value)) for value in inputs]
        self._nodes.append(helper.make_node(kind, names, [name := next(self._names)], **attributes))
        return name

    def _constant(self, array: np.ndarray) -> Value:
        array = array.astype({"f": np.float32, "i": np.int64}[array.dtype.kind]) if array.dtype != np.int8 else array
        self._constants.append(numpy_helper.from_array(array, name := next(self._names)))
        return name

    def matrix(self, weight: Tensor) -> Value:
        if not self._int8:
            return self._constant(weight.detach().numpy())
        integers, scales = in_eight_bits(weight)
        return self.op("Mul", self.op("Cast", integers.numpy(), to=TensorProto.FLOAT), scales.numpy())

    def finished(self, name: str) -> ModelProto:
        graph = helper.make_graph(self._nodes, name, self._inputs, self._outputs, self._constants)
        return helper.make_model(graph, opset_imports=[helper.make_opsetid("", OPSET)], ir_version=IR_VERSION)


def in_eight_bits(weight: Tensor) -> tuple[Tensor, Tensor]:
    """Returns whole numbers from -127 to 127, and for each row the scale that turns them back into the weights."""
    scales = weight.detach().abs().amax(dim=1, keepdim=True).clamp(min=1e-12) / 127
    return (weight.detach() / scales).round().char(), scales


def encoder_graph(model: TransloomForConditionalGeneration, int8: bool) -> ModelProto:
    graph, encoder = _Graph(model.config, int8), model.encoder
    ids = graph.input("input_ids", TensorProto.INT64, "batch", "source")
    is_token = graph.input("attention_mask", TensorProto.INT64, "batch", "source")
    positions = graph.op("CumSum", is_token, 1, exclusive=1)
    x = _embed(graph, graph.matrix(encoder.embedding.weight), ids, positions)
    mask = _padding_mask(graph, is_token)
    layer: Any
    for layer in encoder.layers:
        queries, keys, values = _project(
            graph, layer.self_attention.query_key_value, _read(graph, layer.self_residual, x)
        )
        x = _add(graph, layer.self_residual, x, _attend(graph, layer.self_attention, queries, (keys, values), mask))
        x = _feed_forward(graph, layer, x)
    graph.output("last_hidden_state", _final_norm(graph, encoder, x), "batch", "source", model.config.d_model)
    return graph.finished("encoder")


def decoder_graph(model: TransloomForConditionalGeneration, int8: bool) -> ModelProto:
    """Returns a decoder that takes the keys and values of the earlier steps, and gives them back with the new ones."""
    graph, decoder, config = _Graph(model.config, int8), model.decoder, model.config
    source_mask = _padding_mask(graph, graph.input("encoder_attention_mask", TensorProto.INT64, "batch", "source"))
    ids = graph.input("input_ids", TensorProto.INT64, "batch", "target")
    memory = graph.input("encoder_hidden_states", TensorProto.FLOAT, "batch", "source", config.d_model)
    caches = [
        {side: _Cache(graph, index, side) for side in ("decoder", "encoder")} for index in range(len(decoder.layers))
    ]
    # At the first step, a caller may give caches of any length, with this flag off.
    uses_cache = graph.op("Cast", graph.input("use_cache_branch", TensorProto.BOOL, 1), to=TensorProto.INT64)
    earlier = graph.op("Mul", caches[0]["decoder"].length, uses_cache)
    cached_source = graph.op("Mul", caches[0]["encoder"].length, uses_cache)

    total = graph.op("Add", earlier, graph.op("Shape", ids, start=1))
    all_positions = graph.op("Range", 0, graph.op("Squeeze", total), 1)
    positions = graph.op("Slice", all_positions, earlier, total)
    is_later = graph.op("Greater", all_positions, graph.op("Unsqueeze", positions, [1]))
    causal_mask = graph.op("Where", is_later, MASKED, 0.0)
    new_memory = graph.op("Slice", memory, cached_source, [2**31], [1])  # all of it at first, and later none

    table = graph.matrix(decoder.embedding.weight)
    x = _embed(graph, table, ids, positions)
    layer: Any
    for layer, cache in zip(decoder.layers, caches, strict=True):
        queries, keys, values = _project(
            graph, layer.self_attention.query_key_value, _read(graph, layer.self_residual, x)
        )
        target = cache["decoder"].extended(earlier, (keys, values))
        x = _add(graph, layer.self_residual, x, _attend(graph, layer.self_attention, queries, target, causal_mask))

        [queries] = _project(graph, layer.cross_attention.query, _read(graph, layer.cross_residual, x))
        keys, values = _project(graph, layer.cross_attention.key_value, new_memory)
        source = cache["encoder"].extended(cached_source, (keys, values))
        x = _add(graph, layer.cross_residual, x, _attend(graph, layer.cross_attention, queries, source, source_mask))
        x = _feed_forward(graph, layer, x)
    logits = _linear(graph, model.output_projection, _final_norm(graph, decoder, x), table)
    graph.output("logits", logits, "batch", "target", config.vocab_size, is_first=True)
    return graph.finished("decoder")


class _Cache:
    """The inputs and outputs for one layer's keys and values, of the "decoder"'s tokens or of the "encoder"'s."""

    def __init__(self, graph: _Graph, layer: int, side: str) -> None:
        self._graph, self._side = graph, side
        self._names = [f"{layer}.{side}.key", f"{layer}.{side}.value"]
        self._inputs = [
            graph.input(f"past_key_values.{name}", TensorProto.FLOAT, *self._shape("past")) for name in self._names
        ]

    def _shape(self, time: str) -> tuple[int | str, ...]:
        config = self._graph.config
        return "batch", config.num_heads, f"{time}_{self._side}_length", config.d_model // config.num_heads

    @property
    def length(self) -> Value:
        return self._graph.op("Shape", self._inputs[0], start=2, end=3)

    def extended(self, used_length: Value, new: KeysAndValues) -> KeysAndValues:
        graph = self._graph
        keys, values = (
            graph.op("Concat", graph.op("Slice", past, [0], used_length, [2]), added, axis=2)
            for past, added in zip(self._inputs, new, strict=True)
        )
        for name, present in zip(self._names, (keys, values), strict=True):
            graph.output(f"present.{name}", present, *self._shape("present"))
        return keys, values


def _embed(graph: _Graph, table: Value, ids: Value, positions: Value) -> Value:
    d_model = graph.config.d_model
    wavelengths = 10000 ** (np.arange(d_model) // 2 * 2 / d_model)
    positions = graph.op("Unsqueeze", graph.op("Cast", positions, to=TensorProto.FLOAT), [-1])
    angles = graph.op("Div", positions, wavelengths)
    is_sine = (np.arange(d_model) % 2 == 0).astype(float)
    waves = graph.op(
        "Add", graph.op("Mul", graph.op("Sin", angles), is_sine), graph.op("Mul", graph.op("Cos", angles), 1 - is_sine)
    )
    return graph.op("Add", graph.op("Mul", graph.op("Gather", table, ids), float(graph.config.embedding_scale)), waves)


def _padding_mask(graph: _Graph, is_token: Value) -> Value:
    return graph.op("Unsqueeze", graph.op("Where", graph.op("Equal", is_token, 0), MASKED, 0.0), [1, 2])


def _linear(graph: _Graph, linear: Any, x: Value, weight: Value | None = None) -> Value:
    product = graph.op("MatMul", x, graph.op("Transpose", weight or graph.matrix(linear.weight)))
    return product if linear.bias is None else graph.op("Add", product, linear.bias.detach().numpy())


def _project(graph: _Graph, linear: Any, x: Value) -> list[Value]:
    """Returns each of the projections that a linear layer holds side by side, as (batch, heads, length, d_k)."""
    heads, parts = graph.config.num_heads, linear.out_features // graph.config.d_model
    by_head = graph.op("Reshape", _linear(graph, linear, x), [0, 0, parts * heads, graph.config.d_model // heads])
    by_head = graph.op("Transpose", by_head, perm=[0, 2, 1, 3])
    return [graph.op("Slice", by_head, [part * heads], [(part + 1) * heads], [1]) for part in range(parts)]


def _attend(graph: _Graph, attention: Any, queries: Value, keys_and_values: KeysAndValues, mask: Value) -> Value:
    keys, values = keys_and_values
    scores = graph.op("MatMul", queries, graph.op("Transpose", keys, perm=[0, 1, 3, 2]))
    scores = graph.op("Div", scores, math.sqrt(graph.config.d_model / graph.config.num_heads))
    mixed = graph.op("MatMul", graph.op("Softmax", graph.op("Add", scores, mask), axis=-1), values)
    joined = graph.op("Reshape", graph.op("Transpose", mixed, perm=[0, 2, 1, 3]), [0, 0, graph.config.d_model])
    return _linear(graph, attention.output, joined)


def _feed_forward(graph: _Graph, layer: Any, x: Value) -> Value:
    hidden = _linear(graph, layer.feed_forward.expand, _read(graph, layer.feed_forward_residual, x))
    if graph.config.activation == "relu":
        hidden = graph.op("Relu", hidden)
    elif graph.config.activation == "swish":
        hidden = graph.op("Mul", hidden, graph.op("Sigmoid", hidden))
    else:
        normal_cdf = graph.op("Mul", graph.op("Add", graph.op("Erf", graph.op("Div", hidden, math.sqrt(2))), 1.0), 0.5)
        hidden = graph.op("Mul", hidden, normal_cdf)
    return _add(graph, layer.feed_forward_residual, x, _linear(graph, layer.feed_forward.contract, hidden))


def _norm(graph: _Graph, norm: Any, x: Value) -> Value:
    scale = norm.weight.detach().numpy()
    bias = np.zeros_like(scale) if norm.bias is None else norm.bias.detach().numpy()
    return graph.op("LayerNormalization", x, scale, bias, epsilon=norm.eps)


def _read(graph: _Graph, residual: Any, x: Value) -> Value:
    """Returns a sublayer's input, as `Residual.read` does."""
    return _norm(graph, residual.norm, x) if residual.pre_norm else x


def _add(graph: _Graph, residual: Any, x: Value, update: Value) -> Value:
    """Adds a sublayer's output, as `Residual.add` does."""
    x = graph.op("Add", x, update)
    return x if residual.pre_norm else _norm(graph, residual.norm, x)


def _final_norm(graph: _Graph, stack: Any, x: Value) -> Value:
    return _norm(graph, stack.final_norm, x) if graph.config.norm == "pre" else x
