"""Tells which of five files of Debian's `fortunes` package a saying is from, with an LSTM.

    apt install fortunes
    python examples/fortunes.py            # add --eager for the same training in PyTorch

The sayings were collected and sorted by the contributors to BSD's fortune, by Ken Arnold, and to
fortune-mod, by Amy A. Lewis and others. /usr/share/doc/fortunes/copyright has their licence.
"""

import argparse
import re
import time
from collections import Counter
from pathlib import Path

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.nn.utils.rnn import pack_padded_sequence, pad_sequence

import smallnn

CATEGORIES = ["computers", "politics", "science", "songs-poems", "startrek"]
VOCABULARY, MAX_WORDS, BATCH_SIZE = 3000, 80, 32
PADDING, UNKNOWN = 0, 1


class Classifier(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.embedding = nn.Embedding(VOCABULARY, 50, padding_idx=PADDING)
        self.dropout = nn.Dropout(0.2)
        self.lstm = nn.LSTM(50, 50, num_layers=2, batch_first=True)
        self.linear = nn.Linear(50, len(CATEGORIES))

    def forward(self, words: Tensor, lengths: Tensor) -> Tensor:
        vectors = self.dropout(self.embedding(words))
        packed = pack_padded_sequence(vectors, lengths, batch_first=True, enforce_sorted=False)
        _, (hidden, _) = self.lstm(packed)
        scores: Tensor = self.linear(hidden[-1])
        return scores


def load(folder: Path) -> tuple[list[Tensor], list[Tensor]]:
    """Words, lengths and labels, for training and for validation, which has every fifth saying."""
    sayings, labels = [], []
    for label, category in enumerate(CATEGORIES):
        for text in (folder / category).read_text(errors="replace").split("\n%\n"):
            if words := re.findall(r"[a-z']+|--", text.lower())[:MAX_WORDS]:
                sayings.append(words)
                labels.append(label)
    counts = Counter(word for i, words in enumerate(sayings) if i % 5 for word in words)
    numbers = {word: i for i, (word, _) in enumerate(counts.most_common(VOCABULARY - 2), start=2)}
    rows = [torch.tensor([numbers.get(word, UNKNOWN) for word in words]) for words in sayings]
    columns = [
        pad_sequence(rows, batch_first=True, padding_value=PADDING),
        torch.tensor([len(row) for row in rows]),
        torch.tensor(labels),
    ]
    is_held_out = torch.arange(len(rows)) % 5 == 0
    return [x[~is_held_out] for x in columns], [x[is_held_out] for x in columns]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--source", type=Path, default="/usr/share/games/fortunes")
    parser.add_argument("--epochs", type=int, default=15)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--eager", action="store_true", help="train without smallnn")
    arguments = parser.parse_args()
    if not (arguments.source / CATEGORIES[0]).exists():
        parser.error(f"{arguments.source} lacks the sayings; apt install fortunes")

    torch.manual_seed(arguments.seed)
    training, (words, lengths, labels) = load(arguments.source)
    model = Classifier()
    optimizer = torch.optim.Adam(model.parameters(), lr=3e-3)

    def loss(words: Tensor, lengths: Tensor, labels: Tensor) -> Tensor:
        return F.cross_entropy(model(words, lengths), labels)

    start = time.perf_counter()
    if arguments.eager:
        for _ in range(arguments.epochs):
            for rows in torch.split(torch.randperm(len(training[0])), BATCH_SIZE):
                optimizer.zero_grad()
                torch.autograd.backward(loss(*(column[rows] for column in training)))
                optimizer.step()
    else:
        step = smallnn.compile(loss, optimizer)
        step.fit(*training, epochs=arguments.epochs, batch_size=BATCH_SIZE)
    print(f"trained in {time.perf_counter() - start:.1f} s")

    accuracy = (model.eval()(words, lengths).argmax(1) == labels).float().mean()
    print(f"validation accuracy: {accuracy:.1%}")


if __name__ == "__main__":
    main()
