"""Times `aqe code index` beside the unquantised model in Python on the same symbols, and prints JSON.

    python time_embedding.py AQE PROJECT_DIR MODEL_ONNX TOKENIZER_JSON

Needs onnxruntime, tokenizers and numpy. Python embeds each symbol's own lines in sorted batches of 8, cut at 256
tokens. It takes a seeded sample, and its time is that of inference alone; aqe's is that of the whole process.
"""

from __future__ import annotations

import json
import os
import random
import subprocess
import sys
import time
from pathlib import Path

import numpy
import onnxruntime
import tokenizers

SAMPLE, BATCH, MAX_TOKENS = 1000, 8, 256


def time_aqe(aqe: str, project: str, cores: int) -> dict[str, float]:
    os.sched_setaffinity(0, range(cores))
    started = time.monotonic()
    child = subprocess.Popen([aqe, "code", "index", "--full", "-F", "json", project], stdout=subprocess.PIPE)
    done = json.load(child.stdout)  # type: ignore[arg-type]
    usage = os.wait4(child.pid, 0)[2]
    cpu = usage.ru_utime + usage.ru_stime
    rates = {"chunks per CPU-second": done["embedded"] / cpu, "tokens per CPU-second": done["tokens"] / cpu}
    return {**rates, "chunks": done["embedded"], "seconds": time.monotonic() - started, "MB": usage.ru_maxrss / 1024}


def symbol_texts(aqe: str, project: str) -> list[str]:
    symbols = json.loads(subprocess.check_output([aqe, "code", "export", "-F", "json", project]))["symbols"]
    texts = []
    for path in sorted({it["path"] for it in symbols if "tests" not in Path(it["path"]).parts}):
        lines = dict(enumerate(Path(project, path).read_text(encoding="utf-8").splitlines(), 1))
        # Inner symbols take their lines first.
        for symbol in sorted((it for it in symbols if it["path"] == path), key=lambda it: it["endLine"] - it["line"]):
            texts.append("\n".join(lines.pop(at, "") for at in range(symbol["line"], symbol["endLine"] + 1)).strip())
    return [text for text in texts if text]


def time_python(texts: list[str], model: str, tokenizer_file: str) -> dict[str, float]:
    tokenizer, options = tokenizers.Tokenizer.from_file(tokenizer_file), onnxruntime.SessionOptions()
    tokenizer.no_padding()
    tokenizer.enable_truncation(MAX_TOKENS)
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(model, options)
    encoded = sorted((it.ids for it in tokenizer.encode_batch(texts)), key=len)
    started = time.process_time()
    for at in range(0, len(encoded), BATCH):
        batch = encoded[at : at + BATCH]
        ids = numpy.array([row + [0] * (len(batch[-1]) - len(row)) for row in batch])
        session.run(None, {"input_ids": ids, "attention_mask": numpy.sign(ids), "token_type_ids": ids * 0})
    cpu = time.process_time() - started
    return {"chunks per CPU-second": len(texts) / cpu, "tokens per CPU-second": sum(map(len, encoded)) / cpu}


def main(aqe: str, project: str, model: str, tokenizer: str) -> None:
    figures = {f"aqe on {cores}": time_aqe(aqe, project, cores) for cores in (1, 2)}
    texts = symbol_texts(aqe, project)
    figures["python"] = time_python(random.Random(0).sample(texts, min(SAMPLE, len(texts))), model, tokenizer)
    print(json.dumps(figures, indent=1))


if __name__ == "__main__":
    main(*sys.argv[1:])
