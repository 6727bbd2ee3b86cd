"""Every person's classification."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import lru_cache
from typing import TYPE_CHECKING, Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from cogdx.common import bits
from cogdx.common.types import Bools, Floats, Ints, Json

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True)
class Profiles:
    """Arrays have one row for each person. Profiles and sets of attributes are masks of `cogdx.common.bits`."""

    attributes: tuple[str, ...]
    persons: Sequence[str]
    mastery: Floats
    """(persons, attributes) posterior probabilities."""
    profile: Ints
    """The EAP calls at the thresholds. The bit of an attribute that the person never met is no call: see `labels`."""
    map_profile: Ints
    map_probability: Floats
    mle_profile: Ints
    answered: Ints
    """(persons, attributes) how many answered items measure each."""
    undetermined: Ints
    """The calls that the person's answers cannot determine."""
    extra: dict[str, NDArray[Any]] = field(default_factory=dict)
    """Further figures of (persons,), by their public name. NaN is null."""

    def __len__(self) -> int:
        return len(self.persons)

    @property
    def no_answers(self) -> Bools:
        return np.logical_not(self.answered.any(axis=1))

    @property
    def is_complete(self) -> Bools:
        """(persons,) whether the person answered something on every attribute, and so has a call on each."""
        return np.asarray(self.answered.all(axis=1))

    def labels(self) -> list[str]:
        """Each person's calls as text, such as "10?1", with `?` for an attribute that they never met."""
        digits = np.where(self.answered > 0, bits.digits(self.profile, len(self.attributes)) + ord("0"), ord("?"))
        return digits.astype(np.uint32, order="C").view(f"U{len(self.attributes)}").ravel().tolist()

    def take(self, rows: Ints) -> "Profiles":
        """The persons at these positions."""
        values = {each.name: getattr(self, each.name) for each in fields(self)}
        arrays: Json = {name: value[rows] for name, value in values.items() if isinstance(value, np.ndarray)}
        arrays["persons"] = [self.persons[row] for row in rows.tolist()]
        return replace(self, **arrays, extra={name: value[rows] for name, value in self.extra.items()})

    def records(self, **more: list[Any]) -> list[msgspec.Struct]:
        """As the API lists them, for msgspec to encode. Structs take a third of the time of dictionaries."""
        names, label = self.attributes, bits.labels(len(self.attributes))
        by_attribute, undetermined = _object_of(names), self.undetermined.tolist()
        listed = {mask: [names[k] for k in bits.members(mask)] for mask in set(undetermined)}
        columns: dict[str, Iterable[Any]] = {
            "person": self.persons,
            "mastery": map(by_attribute, *self.mastery.T.tolist()),
            "profile": self.labels(),
            "map_profile": [label[mask] for mask in self.map_profile.tolist()],
            "map_probability": self.map_probability.tolist(),
            "mle_profile": [label[mask] for mask in self.mle_profile.tolist()],
            "answered": map(by_attribute, *self.answered.T.tolist()),
            "undetermined": [listed[mask] for mask in undetermined],
            "no_answers": self.no_answers.tolist(),
            **{name: values.tolist() for name, values in self.extra.items()},
            **more,
        }
        return list(map(_object_of(tuple(columns)), *columns.values()))

    def to_list(self) -> list[Json]:
        """As a client of the API reads them."""
        return msgspec.json.decode(msgspec.json.encode(self.records()))

    def columns(self) -> dict[str, NDArray[Any]]:
        """A flat table, with one row for each person."""
        label = np.array(bits.labels(len(self.attributes)), object)
        masks, which = np.unique(self.undetermined, return_inverse=True)
        listed = np.array(["; ".join(self.attributes[k] for k in bits.members(m)) for m in masks.tolist()], object)
        return {
            "person": np.array(self.persons, object),
            **{f"mastery_{name}": self.mastery[:, k] for k, name in enumerate(self.attributes)},
            # A spreadsheet reads the profile 010 as ten, so the calls stand one by one too.
            **{f"master_{name}": self._calls(k) for k, name in enumerate(self.attributes)},
            "profile": np.array(self.labels(), object),
            "map_profile": label[self.map_profile],
            "map_probability": self.map_probability,
            "mle_profile": label[self.mle_profile],
            **{f"answered_{name}": self.answered[:, k] for k, name in enumerate(self.attributes)},
            "undetermined": listed[which],
            "no_answers": self.no_answers,
            **self.extra,
        }

    def to_frame(self) -> "pd.DataFrame":
        import pandas as pd

        columns = self.columns()
        incomplete = [f"master_{name}" for name in self.attributes if columns[f"master_{name}"].dtype.hasobject]
        return pd.DataFrame(columns).astype(dict.fromkeys(incomplete, "Int64"))

    def _calls(self, attribute: int) -> NDArray[Any]:
        """(persons,) 1 or 0, or None for a person who never met the attribute."""
        calls, met = self.profile >> attribute & 1, self.answered[:, attribute] > 0
        return calls if met.all() else np.where(met, calls, np.array(None))


@lru_cache(maxsize=256)
def _object_of(keys: tuple[str, ...]) -> Callable[..., Any]:
    """What makes a JSON object with these keys from its values."""
    renamed = {f"field{position}": key for position, key in enumerate(keys)}
    try:
        return msgspec.defstruct("Record", list(renamed), rename=renamed, gc=False)
    except ValueError:
        # A struct's keys cannot hold quotes, backslashes or control characters.
        return lambda *values: dict(zip(keys, values, strict=True))
