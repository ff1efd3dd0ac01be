"""Writes fixtures/reference-vectors.json: what the unquantised model gives in Python's onnxruntime.

    python scripts/reference_vectors.py MODEL.onnx tokenizer.json

Needs onnxruntime, tokenizers 0.22 and numpy, and `onnx/model.onnx` of the revision in models/manifest.toml.
"""

import json
import sys
from pathlib import Path

import numpy as np
import onnxruntime
from tokenizers import Tokenizer

TEXTS = ["install node with nvm", "Cart add sku cents quantity. Puts an article into the cart.", "größe café 価格"]


def main(model: str, tokenizer_path: str) -> None:
    session, tokenizer = onnxruntime.InferenceSession(model), Tokenizer.from_file(tokenizer_path)
    tokenizer.no_padding()
    lines = []
    for text in TEXTS:
        ids = np.array([tokenizer.encode(text).ids])
        inputs = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        mean = session.run(None, inputs)[0][0].mean(axis=0)
        vector = [round(float(element), 4) for element in mean / np.linalg.norm(mean)]
        lines.append(json.dumps([text, ids[0].tolist(), vector], ensure_ascii=False))
    target = Path(__file__).parents[1] / "fixtures/reference-vectors.json"
    target.write_text("[\n" + ",\n".join(lines) + "\n]\n", encoding="utf-8")


if __name__ == "__main__":
    main(*sys.argv[1:])
