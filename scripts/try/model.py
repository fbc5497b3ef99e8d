"""Fetch a small open model as a GGUF file: model.py FOLDER [SMOLLM2_REPO].

Leaves FOLDER/qwen.gguf, or FOLDER/smollm2.gguf where Qwen cannot be downloaded.
"""

import json
import sys
from pathlib import Path

import gguf
import numpy as np
from huggingface_hub import hf_hub_download
from huggingface_hub.errors import HfHubHTTPError, LocalEntryNotFoundError

QWEN = ("Qwen/Qwen3-0.6B-GGUF", "Qwen3-0.6B-Q8_0.gguf")
SMOLLM2 = "HuggingFaceTB/SmolLM2-360M-Instruct"


def tensors(path):
    """Yield the tensors of a bfloat16 safetensors file as float32; numpy has no bfloat16."""
    data = np.memmap(path, mode="r")
    start = 8 + int.from_bytes(data[:8].tobytes(), "little")
    header = json.loads(data[8:start].tobytes())
    header.pop("__metadata__", None)
    for name, info in header.items():
        if info["dtype"] != "BF16":
            sys.exit(f"{name} is {info['dtype']}; only BF16 can be converted")
        begin, end = info["data_offsets"]
        halves = data[start + begin : start + end].view(np.uint16)
        yield name, (halves.astype(np.uint32) << 16).view(np.float32).reshape(info["shape"])


def interleave(weights, heads):
    """Pair each rotary dimension with its neighbour, as llama.cpp expects, not with the other half."""
    return weights.reshape(heads, 2, -1, weights.shape[1]).swapaxes(1, 2).reshape(weights.shape)


def add_tokenizer(writer, tokenizer, config):
    vocabulary = tokenizer["model"]["vocab"]
    special = {token["content"] for token in tokenizer["added_tokens"]}
    tokens = sorted(vocabulary, key=vocabulary.get)
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types([gguf.TokenType.CONTROL if t in special else gguf.TokenType.NORMAL for t in tokens])
    writer.add_token_merges([m if isinstance(m, str) else " ".join(m) for m in tokenizer["model"]["merges"]])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(False)


def convert(repo, downloads, target):
    def fetch(name):
        return Path(hf_hub_download(repo, name, local_dir=downloads / repo))

    config = json.loads(fetch("config.json").read_bytes())
    heads, kv_heads = config["num_attention_heads"], config["num_key_value_heads"]
    partial = target.with_suffix(".part")
    writer = gguf.GGUFWriter(partial, "llama")
    writer.add_name(repo)
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(heads)
    writer.add_head_count_kv(kv_heads)
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    add_tokenizer(writer, json.loads(fetch("tokenizer.json").read_bytes()), config)

    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    source = fetch("model.safetensors")
    for name, weights in tensors(source):
        if name.endswith("q_proj.weight"):
            weights = interleave(weights, heads)
        elif name.endswith("k_proj.weight"):
            weights = interleave(weights, kv_heads)
        kind = gguf.GGMLQuantizationType.Q8_0 if weights.ndim == 2 else gguf.GGMLQuantizationType.F32
        writer.add_tensor(names.get_name(name, try_suffixes=[".weight"]), gguf.quantize(weights, kind), raw_dtype=kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    partial.rename(target)
    source.unlink()


def main(folder, repo=SMOLLM2):
    folder = Path(folder)
    downloads = folder / "downloads"
    try:
        Path(hf_hub_download(*QWEN, local_dir=downloads)).rename(folder / "qwen.gguf")
    except (HfHubHTTPError, LocalEntryNotFoundError) as error:
        print(f"{QWEN[0]} did not download ({type(error).__name__}); converting {repo}.", file=sys.stderr)
        convert(repo, downloads, folder / "smollm2.gguf")


main(*sys.argv[1:])
