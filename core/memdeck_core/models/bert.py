"""Turning the published weights of a BERT cross-encoder into an ONNX graph with 8-bit weights."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from onnx import NodeProto, TensorProto, helper, numpy_helper

from memdeck_core.store.arrow import Matrix

_FUSED = "com.microsoft"
_INPUTS = ("input_ids", "token_type_ids", "attention_mask")
_LARGEST_WEIGHT = 63  # Seven bits: with eight, sums overflow on processors without VNNI.


def cross_encoder_graph(config: Mapping[str, Any], weights: Mapping[str, Matrix]) -> bytes:
    """Raises `KeyError` if the weights are not those of `BertForSequenceClassification`."""
    graph = _Graph(weights, config.get("layer_norm_eps", 1e-12))
    hidden, mask = graph.embeddings()
    for layer in range(config["num_hidden_layers"]):
        hidden = graph.layer(
            hidden, mask, f"bert.encoder.layer.{layer}", config["num_attention_heads"]
        )
    first = graph.node("Gather", hidden, graph.constant(np.array(0, np.int64)), axis=1)
    pooled = graph.node("Tanh", graph.exact_dense(first, "bert.pooler.dense"))
    return graph.finish(graph.exact_dense(pooled, "classifier"))


class _Graph:
    """Each method adds nodes, and returns the name of their output."""

    def __init__(self, weights: Mapping[str, Matrix], epsilon: float) -> None:
        self._weights = weights
        self._epsilon = epsilon
        self._nodes: list[NodeProto] = []
        self._constants: list[TensorProto] = []

    def constant(self, values: np.ndarray[Any, Any]) -> str:
        self._constants.append(numpy_helper.from_array(values, f"c{len(self._constants)}"))
        return self._constants[-1].name

    def node(self, op: str, *inputs: str, **attributes: Any) -> str:
        output = f"n{len(self._nodes)}"
        self._nodes.append(helper.make_node(op, inputs, [output], **attributes))
        return output

    def embeddings(self) -> tuple[str, str]:
        ids, types, mask = (self.node("Cast", name, to=TensorProto.INT32) for name in _INPUTS)
        tables = (f"{kind}_embeddings.weight" for kind in ("word", "position", "token_type"))
        names = (*tables, "LayerNorm.weight", "LayerNorm.bias")
        weights = [self._weight(f"bert.embeddings.{name}") for name in names]
        options = {"domain": _FUSED, "epsilon": self._epsilon}
        hidden = self.node("EmbedLayerNormalization", ids, types, *weights, **options)
        self._nodes[-1].output.append("unused")  # The operator insists on a second output.
        return hidden, mask

    def layer(self, hidden: str, mask: str, name: str, heads: int) -> str:
        parts = [
            self._dense(hidden, f"{name}.attention.self.{p}") for p in ("query", "key", "value")
        ]
        attended = self.node("MultiHeadAttention", *parts, "", mask, domain=_FUSED, num_heads=heads)
        hidden = self._added_to(hidden, attended, f"{name}.attention.output")
        wide = self.node("Gelu", self._dense(hidden, f"{name}.intermediate.dense"), domain=_FUSED)
        return self._added_to(hidden, wide, f"{name}.output")

    def exact_dense(self, source: str, name: str) -> str:
        weight, bias = self._weight(f"{name}.weight"), self._weight(f"{name}.bias")
        return self.node("Gemm", source, weight, bias, transB=1)

    def finish(self, output: str) -> bytes:
        inputs = [helper.make_tensor_value_info(n, TensorProto.INT64, ["b", "t"]) for n in _INPUTS]
        outputs = [helper.make_tensor_value_info(output, TensorProto.FLOAT, None)]
        graph = helper.make_graph(self._nodes, "bert", inputs, outputs, self._constants)
        opsets = [helper.make_opsetid("", 17), helper.make_opsetid(_FUSED, 1)]
        return bytes(
            helper.make_model(graph, opset_imports=opsets, ir_version=8).SerializeToString()
        )

    def _weight(self, name: str) -> str:
        return self.constant(self._weights[name].astype(np.float32))

    def _dense(self, source: str, name: str) -> str:
        matrix = self._weights[f"{name}.weight"].astype(np.float32).T
        scales = np.abs(matrix).max(axis=0).clip(1e-12) / np.float32(_LARGEST_WEIGHT)
        small = self.constant(np.round(matrix / scales).astype(np.int8))
        inputs = (source, small, self.constant(scales), "", self._weight(f"{name}.bias"))
        return self.node("DynamicQuantizeMatMul", *inputs, domain=_FUSED)

    def _added_to(self, residual: str, source: str, name: str) -> str:
        norm = (self._weight(f"{name}.LayerNorm.{part}") for part in ("weight", "bias"))
        inputs = (self._dense(source, f"{name}.dense"), residual, *norm)
        return self.node("SkipLayerNormalization", *inputs, domain=_FUSED, epsilon=self._epsilon)
