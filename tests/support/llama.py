"""A real chat server on loopback: llama.cpp running SmolLM2-135M-Instruct."""

import json
import os
import shutil
import socket
import subprocess
from contextlib import contextmanager
from pathlib import Path

import httpx
import numpy as np
import pytest

from tests.support.waiting import wait_for

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
_SECONDS_TO_START = 300


@contextmanager
def llama_server():
    """Yields the base URL. Skips the test if llama.cpp is not installed."""
    program = shutil.which("llama-server")
    if program is None:
        pytest.skip("llama-server is not on PATH; conda-forge's llama.cpp has it")
    model = Path(os.environ["HF_HOME"]) / "smollm2-135m-instruct-q8.gguf"
    if not model.exists():
        _convert(model)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    options = ["--host", "127.0.0.1", "--port", str(port), "--ctx-size", "2048", "--threads", "1"]
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen([program, "--model", model, *options], **quiet) as server:
        try:
            health = f"http://127.0.0.1:{port}/health"
            wait_for(lambda: _is_ready(server, health), _SECONDS_TO_START)
            yield f"http://127.0.0.1:{port}/v1"
        finally:
            server.kill()


def _is_ready(server, url):
    assert server.poll() is None, f"llama-server did not start (exit status {server.poll()})"
    try:
        return httpx.get(url, trust_env=False).is_success
    except httpx.TransportError:
        return False


def _convert(target):
    """Convert the published safetensors to the GGUF that llama.cpp reads.

    The matrices get 8 bits a weight, with which it generates four times as fast as with 16.
    """
    import gguf
    from huggingface_hub import hf_hub_download

    def read(name):
        return Path(hf_hub_download(MODEL, name)).read_bytes()

    config = json.loads(read("config.json"))
    partial = target.with_suffix(f".{os.getpid()}")
    writer = gguf.GGUFWriter(partial, "llama")
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])
    _add_tokenizer(writer, json.loads(read("tokenizer.json")))
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_chat_template(json.loads(read("tokenizer_config.json"))["chat_template"])
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    head_size = config["hidden_size"] // config["num_attention_heads"]
    for name, weights in _tensors(read("model.safetensors"), head_size):
        gguf_name = names.get_name(name, try_suffixes=(".weight",))
        if weights.ndim == 2:
            eight_bits = gguf.GGMLQuantizationType.Q8_0
            writer.add_tensor(gguf_name, gguf.quantize(weights, eight_bits), raw_dtype=eight_bits)
        else:
            writer.add_tensor(gguf_name, weights)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    partial.replace(target)


def _add_tokenizer(writer, tokenizer):
    from gguf import TokenType

    vocabulary = tokenizer["model"]["vocab"]
    special = {token["content"] for token in tokenizer["added_tokens"]}
    tokens = sorted(vocabulary, key=vocabulary.get)
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types(
        [TokenType.CONTROL if t in special else TokenType.NORMAL for t in tokens]
    )
    writer.add_token_merges(tokenizer["model"]["merges"])


def _tensors(content, head_size):
    from safetensors import deserialize

    for name, tensor in deserialize(content):
        upper_halves = np.frombuffer(tensor["data"], np.uint16)  # NumPy has no bfloat16.
        weights = (upper_halves.astype(np.uint32) << 16).view(np.float32).reshape(tensor["shape"])
        if "q_proj" in name or "k_proj" in name:
            # llama.cpp rotates neighbouring rows together, not a head's two halves.
            pairs = np.arange(len(weights)).reshape(-1, 2, head_size // 2).transpose(0, 2, 1)
            weights = weights[pairs.ravel()]
        yield name, weights
