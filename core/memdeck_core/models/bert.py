"""Turning the published weights of a BERT cross-encoder into an ONNX graph with 8-bit weights.

Many rerankers are published only as safetensors. No library runs those without torch, which
would add gigabytes to the install, so this module builds the graph itself.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
from onnx import NodeProto, TensorProto, helper, numpy_helper

from memdeck_core.store.arrow import Matrix

_FUSED = "com.microsoft"
_INPUTS = ("input_ids", "token_type_ids", "attention_mask")
_LARGEST_WEIGHT = 63  # Seven bits: with eight, sums overflow on processors without VNNI.


def cross_encoder_graph(config: Mapping[str, Any], weights: Mapping[str, Matrix]) -> bytes:
    """Return the serialised graph.

    Raise `KeyError` if the weights are not those of `BertForSequenceClassification`.
    """
    graph = _GraphBuilder(weights, config.get("layer_norm_eps", 1e-12))
    hidden, mask = graph.embeddings()
    heads = config["num_attention_heads"]
    for layer in range(config["num_hidden_layers"]):
        hidden = graph.layer(hidden, mask, f"bert.encoder.layer.{layer}", heads)
    first_token = graph.node("Gather", hidden, graph.constant(np.array(0, np.int64)), axis=1)
    pooled = graph.node("Tanh", graph.exact_dense(first_token, "bert.pooler.dense"))
    return graph.serialise(graph.exact_dense(pooled, "classifier"))


class _GraphBuilder:
    """Collects the nodes of a graph. Each method adds some, and returns their output's name."""

    def __init__(self, weights: Mapping[str, Matrix], epsilon: float) -> None:
        self._weights = weights
        self._epsilon = epsilon
        self._nodes: list[NodeProto] = []
        self._constants: list[TensorProto] = []

    def constant(self, values: np.ndarray[Any, Any]) -> str:
        """Add a tensor of fixed values."""
        self._constants.append(numpy_helper.from_array(values, f"c{len(self._constants)}"))
        return self._constants[-1].name

    def node(self, op: str, *inputs: str, **attributes: Any) -> str:
        """Add one operator."""
        output = f"n{len(self._nodes)}"
        self._nodes.append(helper.make_node(op, inputs, [output], **attributes))
        return output

    def embeddings(self) -> tuple[str, str]:
        """Add the input layer, and return the names of its output and of the attention mask."""
        ids, types, mask = (self.node("Cast", name, to=TensorProto.INT32) for name in _INPUTS)
        tables = (f"{kind}_embeddings.weight" for kind in ("word", "position", "token_type"))
        names = (*tables, "LayerNorm.weight", "LayerNorm.bias")
        weights = [self._weight(f"bert.embeddings.{name}") for name in names]
        options = {"domain": _FUSED, "epsilon": self._epsilon}
        hidden = self.node("EmbedLayerNormalization", ids, types, *weights, **options)
        self._nodes[-1].output.append("unused")  # The operator insists on a second output.
        return hidden, mask

    def layer(self, hidden: str, mask: str, name: str, heads: int) -> str:
        """Add one encoder layer: self-attention, and then a feed-forward network."""
        projections = [
            self._quantised_dense(hidden, f"{name}.attention.self.{part}")
            for part in ("query", "key", "value")
        ]
        attended = self.node(
            "MultiHeadAttention", *projections, "", mask, domain=_FUSED, num_heads=heads
        )
        hidden = self._add_and_normalise(hidden, attended, f"{name}.attention.output")
        widened = self._quantised_dense(hidden, f"{name}.intermediate.dense")
        activated = self.node("Gelu", widened, domain=_FUSED)
        return self._add_and_normalise(hidden, activated, f"{name}.output")

    def exact_dense(self, source: str, name: str) -> str:
        """Add a dense layer at full precision."""
        weight = self._weight(f"{name}.weight")
        bias = self._weight(f"{name}.bias")
        return self.node("Gemm", source, weight, bias, transB=1)

    def serialise(self, output: str) -> bytes:
        """Return the finished model, whose one output has that name."""
        shape = ["batch", "tokens"]
        inputs = [helper.make_tensor_value_info(name, TensorProto.INT64, shape) for name in _INPUTS]
        outputs = [helper.make_tensor_value_info(output, TensorProto.FLOAT, None)]
        graph = helper.make_graph(self._nodes, "bert", inputs, outputs, self._constants)
        opsets = [helper.make_opsetid("", 17), helper.make_opsetid(_FUSED, 1)]
        model = helper.make_model(graph, opset_imports=opsets, ir_version=8)
        return bytes(model.SerializeToString())

    def _weight(self, name: str) -> str:
        return self.constant(self._weights[name].astype(np.float32))

    def _quantised_dense(self, source: str, name: str) -> str:
        matrix = self._weights[f"{name}.weight"].astype(np.float32).T
        scales = np.abs(matrix).max(axis=0).clip(1e-12) / np.float32(_LARGEST_WEIGHT)
        quantised = self.constant(np.round(matrix / scales).astype(np.int8))
        inputs = (source, quantised, self.constant(scales), "", self._weight(f"{name}.bias"))
        return self.node("DynamicQuantizeMatMul", *inputs, domain=_FUSED)

    def _add_and_normalise(self, residual: str, source: str, name: str) -> str:
        norm = (self._weight(f"{name}.LayerNorm.{part}") for part in ("weight", "bias"))
        inputs = (self._quantised_dense(source, f"{name}.dense"), residual, *norm)
        return self.node("SkipLayerNormalization", *inputs, domain=_FUSED, epsilon=self._epsilon)
