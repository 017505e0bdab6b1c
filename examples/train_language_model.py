"""Trains distilgpt2 on packed JSON Lines: python train_language_model.py TEXTS.jsonl"""

import argparse
import itertools

import stoker
import torch
import transformers
from huggingface_hub import hf_hub_download

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("texts", help='JSON Lines with the key "text"; gzip and zstd are fine')
parser.add_argument("--model", default="distilbert/distilgpt2")
parser.add_argument("--length", type=int, default=256)
parser.add_argument("--batch", type=int, default=4)
parser.add_argument("--steps", type=int, default=100)
options = parser.parse_args()

texts = stoker.from_path(options.texts)
texts = texts.shuffle_window(4096) if options.texts.endswith((".gz", ".zst")) else texts.shuffle()
rows = (
    texts.bpe("text", hf_hub_download(options.model, "tokenizer.json"))
    .repeat()
    .pack(options.length, "fit")
    .document_fields(["labels"])
    .batch(options.batch)
)
device = "cuda" if torch.cuda.is_available() else "cpu"
loader = stoker.Loader(rows, seed=1, device=device, fields=("tokens", "positions", "labels"))
model = transformers.AutoModelForCausalLM.from_pretrained(options.model).to(device).train()
solver = torch.optim.AdamW(model.parameters(), lr=1e-4)

for step, (tokens, positions, labels) in enumerate(itertools.islice(loader, options.steps)):
    # Given no mask and no cache, it keeps attention within each run of positions from 0.
    loss = model(tokens, position_ids=positions, labels=labels, use_cache=False).loss
    solver.zero_grad()
    loss.backward()
    solver.step()
    print(f"step {step} loss {loss.item():.4f}")
print(f"padding {loader.stats()['padding_share']:.4f}")
