"""Semantic search from start to finish, checked against sentence-transformers' own.

The text is the first sentence of each documentation string in some of Python's standard modules.
Needs `pip install sentence-transformers`, which downloads the model on first use.
"""

import importlib
import inspect
import sys
from typing import Any

import nearmost as nm
import torch
from sentence_transformers import SentenceTransformer, util

MODULES = [
    "calendar",
    "difflib",
    "heapq",
    "math",
    "os",
    "random",
    "re",
    "shutil",
    "statistics",
    "time",
]
QUESTIONS = [
    "delete a folder and everything in it",
    "the middle value of some numbers",
    "wait a while",
]


def describe_functions() -> dict[str, str]:
    """Each distinct description, and the function that it describes."""
    return {
        " ".join(text.split("\n\n")[0].split()): f"{module}.{name}"
        for module in MODULES
        for name, function in inspect.getmembers(importlib.import_module(module), inspect.isroutine)
        if not name.startswith("_") and (text := inspect.getdoc(function))
    }


def embed(model: Any, sentences: list[str]) -> Any:
    """The model gives a vector for each token, and `nm.pool` one for each sentence."""
    batch = model.tokenizer(sentences, padding=True, truncation=True, return_tensors="pt").to(
        model.device
    )
    tokens = model[0].auto_model(**batch).last_hidden_state
    return nm.pool(tokens, batch["attention_mask"], mode="mean", normalize=True)


def main() -> None:
    torch.set_grad_enabled(False)
    model = SentenceTransformer("sentence-transformers/all-MiniLM-L6-v2")
    functions = describe_functions()
    sentences = list(functions)

    corpus, questions = embed(model, sentences), embed(model, QUESTIONS)
    distances, ids = nm.knn(corpus, questions, k=3, metric="cosine")
    for question, found, rows in zip(QUESTIONS, distances.tolist(), ids.tolist(), strict=True):
        print(f"\n{question}")
        for distance, row in zip(found, rows, strict=True):
            print(f"  {1 - distance:.3f}  {functions[sentences[row]]:24} {sentences[row][:70]}")

    their_corpus, their_questions = (
        model.encode(x, convert_to_tensor=True) for x in (sentences, QUESTIONS)
    )
    hits = util.semantic_search(their_questions, their_corpus, top_k=3)
    difference = float((corpus - their_corpus).abs().max())
    agree = ids.tolist() == [[hit["corpus_id"] for hit in line] for line in hits]
    print(f"\n{len(sentences)} sentences are pooled within {difference:.1e} of the library's own.")
    print(f"Its search finds {'the same' if agree else 'other'} neighbours.")
    sys.exit(0 if agree and difference < 1e-5 else 1)


if __name__ == "__main__":
    main()
