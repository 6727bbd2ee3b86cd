"""Every person's classification."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cached_property, lru_cache
from itertools import compress
from typing import TYPE_CHECKING, Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from cogdx.common import radix
from cogdx.common.types import Bools, Floats, Ints, Json

if TYPE_CHECKING:
    import pandas as pd


class LazyColumns(Mapping[str, NDArray[Any]]):
    """Columns that are computed when one is first read. They are pickled as a plain dictionary."""

    def __init__(self, compute: Callable[[], dict[str, NDArray[Any]]]) -> None:
        self._compute = compute

    @cached_property
    def _columns(self) -> dict[str, NDArray[Any]]:
        return self._compute()

    def __getitem__(self, name: str) -> NDArray[Any]:
        return self._columns[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._columns)

    def __len__(self) -> int:
        return len(self._columns)

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, (self._columns,)


@dataclass(frozen=True)
class Profiles:
    """Arrays have one row for each person. A profile is a row of int8 digits, which are the attributes' levels."""

    attributes: tuple[str, ...]
    persons: Sequence[str]
    """The ids, which are left out where the responses have none."""
    mastery: Floats
    """(persons, attributes) the posterior probability of the top level."""
    calls: Ints
    """(persons, attributes) the highest level that is reached with at least the threshold's probability.

    The digit of an attribute that the person never met is no call: see `labels`.
    """
    answered: Ints
    """(persons, attributes) how many answered items measure each."""
    undetermined: Bools
    """(persons, attributes) the calls that the person's answers cannot determine."""
    map_profile: Ints | None = None
    """(persons, attributes). This and the next two are None under an inference that does not give them."""
    map_probability: Floats | None = None
    mle_profile: Ints | None = None
    level_names: tuple[tuple[str, ...], ...] = ()
    """As `Design.level_names`: empty if every attribute has two unnamed levels."""
    level_probabilities: Floats | None = None
    """(persons, attributes, the most levels) if there are `level_names`. Past an attribute's top level it is 0."""
    extra: Mapping[str, NDArray[Any]] = field(default_factory=dict)
    """Further figures of (persons,), by their public name. NaN is null."""
    occasions: Ints | None = None
    """(persons,) indices into `occasion_names`. With them, a row is one person at one occasion."""
    occasion_names: tuple[str, ...] = ()
    """From first to last."""

    def __len__(self) -> int:
        return len(self.mastery)

    @property
    def levels(self) -> tuple[int, ...]:
        """Each attribute's number of levels."""
        return tuple(map(len, self.level_names)) or (2,) * len(self.attributes)

    @property
    def profile(self) -> Ints:
        """(persons,) the calls, numbered as in `cogdx.common.radix`. This is for tests of a few attributes only."""
        return radix.number(self.calls, self.levels)

    @property
    def is_master(self) -> Bools:
        """(persons, attributes) whether the call is the top level."""
        return np.equal(self.calls, np.array(self.levels) - 1)

    @property
    def call_probabilities(self) -> Floats:
        """(persons, attributes) the probability that each call is right."""
        if self.level_probabilities is None:
            return np.where(self.calls, self.mastery, 1 - self.mastery)
        return np.take_along_axis(self.level_probabilities, self.calls[..., None], axis=2)[..., 0]

    @property
    def no_answers(self) -> Bools:
        return np.logical_not(self.answered.any(axis=1))

    @property
    def is_complete(self) -> Bools:
        """(persons,) whether the person answered something on every attribute, and so has a call on each."""
        return np.asarray(self.answered.all(axis=1))

    def labels(self) -> list[str]:
        """Each person's calls as text, such as "10?1", with `?` for an attribute that they never met."""
        return _written(np.where(self.answered > 0, self.calls, ord("?") - ord("0")))

    def counts(self) -> dict[str, int]:
        """The number of persons who were given each profile with no `?`, commonest first."""
        calls = self.calls[self.is_complete]
        _, firsts, counts = np.unique(_as_bytes(calls[:, ::-1]), return_index=True, return_counts=True)
        order = np.argsort(-counts, kind="stable")
        return dict(zip(_written(calls[firsts[order]]), counts[order].tolist(), strict=True))

    def take(self, rows: Ints) -> "Profiles":
        """The persons at these positions."""
        values = {each.name: getattr(self, each.name) for each in fields(self)}
        arrays: Json = {name: value[rows] for name, value in values.items() if isinstance(value, np.ndarray)}
        arrays["persons"] = [self.persons[row] for row in rows.tolist()] if len(self.persons) else ()
        return replace(self, **arrays, extra={name: value[rows] for name, value in self.extra.items()})

    def records(self, **more: list[Any]) -> list[msgspec.Struct]:
        """As the API lists them, for msgspec to encode. Structs take a third of the time of dictionaries."""
        by_attribute = _object_of(self.attributes)
        columns: dict[str, Iterable[Any]] = {
            "person": self.persons,
            **{name: values.tolist() for name, values in self._occasion().items()},
            "mastery": map(by_attribute, *self.mastery.T.tolist()),
            "profile": self.labels(),
        }
        if self.level_names:
            names = (self._level_called(k).tolist() for k in range(len(self.attributes)))
            columns["level"] = map(by_attribute, *names)
            columns["level_probabilities"] = map(by_attribute, *(each.tolist() for each in self._by_level()))
        columns |= {
            **self._whole_profiles(),
            "answered": map(by_attribute, *self.answered.T.tolist()),
            "undetermined": self._undetermined(list),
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
        masters, names = self.is_master.astype(np.int32), list(enumerate(self.attributes))
        columns = {
            "person": np.array(self.persons, object),
            **self._occasion(),
            **{f"mastery_{name}": self.mastery[:, k] for k, name in names},
            # A spreadsheet reads the profile 010 as ten, so the calls stand one by one too.
            **{f"master_{name}": self._where_met(k, masters[:, k]) for k, name in names},
        }
        if self.level_names:
            columns |= {f"level_{name}": self._level_called(k) for k, name in names}
            for name, table in zip(self.attributes, self._by_level(), strict=True):
                columns |= {f"probability_{name}_{level}": column for level, column in enumerate(table.T)}
        wholes = self._whole_profiles()
        return columns | {
            "profile": np.array(self.labels(), object),
            **{name: np.array(own, float if name == "map_probability" else object) for name, own in wholes.items()},
            **{f"answered_{name}": self.answered[:, k] for k, name in names},
            "undetermined": np.array(self._undetermined("; ".join), object),
            "no_answers": self.no_answers,
            **self.extra,
        }

    def to_frame(self) -> "pd.DataFrame":
        import pandas as pd

        columns = self.columns()
        incomplete = [f"master_{name}" for name in self.attributes if columns[f"master_{name}"].dtype.hasobject]
        return pd.DataFrame(columns).astype(dict.fromkeys(incomplete, "Int64"))

    def _occasion(self) -> dict[str, NDArray[Any]]:
        """The column of each row's occasion, if the rows have one."""
        return {} if self.occasions is None else {"occasion": np.array(self.occasion_names, object)[self.occasions]}

    def _where_met(self, attribute: int, values: NDArray[Any]) -> NDArray[Any]:
        """The (persons,) values, with None for a person who never met the attribute."""
        met = self.answered[:, attribute] > 0
        return values if met.all() else np.where(met, values, np.array(None))

    def _level_called(self, attribute: int) -> NDArray[Any]:
        return self._where_met(attribute, np.array(self.level_names[attribute], object)[self.calls[:, attribute]])

    def _by_level(self) -> Iterator[Floats]:
        """For each attribute, the (persons, its levels) probabilities."""
        assert self.level_probabilities is not None
        return (self.level_probabilities[:, k, :count] for k, count in enumerate(self.levels))

    def _whole_profiles(self) -> dict[str, list[Any]]:
        """The columns about the most probable profiles, which hold None where the inference gave none."""
        absent = [None] * len(self)
        return {
            "map_profile": absent if self.map_profile is None else _written(self.map_profile),
            "map_probability": absent if self.map_probability is None else self.map_probability.tolist(),
            "mle_profile": absent if self.mle_profile is None else _written(self.mle_profile),
        }

    def _undetermined(self, join: Callable[[Iterable[str]], Any]) -> list[Any]:
        """Each person's undetermined attributes, as `join` gives their names. Persons with the same ones share it."""
        rows = _as_bytes(self.undetermined).tolist()
        joined = {row: join(compress(self.attributes, row)) for row in set(rows)}
        return [joined[row] for row in rows]


def level_probabilities(reached: Floats, levels: tuple[int, ...]) -> Floats:
    """From the (persons, `radix.steps`) probabilities of reaching each level, `Profiles.level_probabilities`."""
    attribute, level = radix.steps(levels)
    at_least = np.zeros((len(reached), len(levels), max(levels) + 1))
    at_least[:, :, 0], at_least[:, attribute, level] = 1, reached
    return np.maximum(at_least[..., :-1] - at_least[..., 1:], 0)


def _written(digits: Ints) -> list[str]:
    """Each row of digits as text."""
    codes = np.add(digits, ord("0"), dtype=np.int32, order="C")
    return codes.view(f"U{digits.shape[1]}").ravel().tolist()


def _as_bytes(rows: NDArray[Any]) -> NDArray[np.bytes_]:
    """Each row of one-byte values as a string, which drops the zeros at its end."""
    return np.ascontiguousarray(rows).view(f"S{rows.shape[1]}").ravel()


@lru_cache(maxsize=256)
def _object_of(keys: tuple[str, ...]) -> Callable[..., Any]:
    """What makes a JSON object with these keys from its values."""
    renamed = {f"field{position}": key for position, key in enumerate(keys)}
    try:
        return msgspec.defstruct("Record", list(renamed), rename=renamed, gc=False)
    except ValueError:
        # A struct's keys cannot hold quotes, backslashes or control characters.
        return lambda *values: dict(zip(keys, values, strict=True))
