"""Long names, shortened to fit a plot and still told apart."""

import re
from collections import Counter
from collections.abc import Iterable
from itertools import groupby

# A number, a word or one character of another script, with the spaces and punctuation that follow it.
_WORD = re.compile(r"(\d{1,12}|[A-Z]{2,12}(?![a-z])|[A-ZÀ-Þ]?[a-zß-ÿ]{1,16}|.)([\W_]{0,3})")


def shortened(names: Iterable[str], most: int = 30) -> list[str]:
    """A label of about `most` characters for each name. Names that differ get labels that differ.

    A long name loses first the words that most of the others have too. Those that then look alike are shortened again
    among themselves, with a little more room.
    """
    whole = [" ".join(name.split()) for name in names]
    labels: dict[str, str] = {}
    alike = set(whole)
    while alike:
        uses = Counter(word for name in alike for word in {word for word, _ in _WORD.findall(name)})
        labels |= {name: _without_common_words(name, uses, most) for name in alike}
        copies = Counter(labels.values())
        alike = {name for name, label in labels.items() if copies[label] > 1}
        most += 2
    return [labels[name] for name in whole]


def _without_common_words(name: str, uses: Counter[str], most: int) -> str:
    words, label = _WORD.findall(name), name
    kept = sorted(range(len(words)), key=lambda place: uses[words[place][0]])[: most + 1]
    while len(label) > most and kept[1:]:
        kept.pop()
        label = "".join(
            "".join("".join(words[place]) for place in run).rstrip(" _,") if is_kept else "\N{HORIZONTAL ELLIPSIS}"
            for is_kept, run in groupby(range(len(words)), set(kept).__contains__)
        )
    return label
