"""What a table says of persons beside their answers: weights, groups, covariates and a survey's design."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from cogdx.common.errors import InputError, blame
from cogdx.common.limits import GROUPS
from cogdx.common.types import Floats, Ints
from cogdx.io.reading import cells, names, size_limits, times
from cogdx.io.reading.attempts import Attempts
from cogdx.model.answers import Answers
from cogdx.model.data import Covariate, Replicates, Responses


class Characteristics:
    """Reads one value for each sitting, which is a row of the responses."""

    def __init__(self, attempts: Attempts) -> None:
        self.attempts, self.layout, self.read = attempts, attempts.layout, attempts.read
        self.sittings, self.first = attempts.sittings()
        size_limits.check_persons(len(self.first))

    def responses(self, items: tuple[str, ...]) -> Responses:
        """The responses, as yet with no answers."""
        weights, (groups, group_names) = self.amounts("weight"), self._groups()
        occasions, occasion_names = self.attempts.occasions() or (None, ())
        if occasions is not None:
            occasions = occasions[self.first]
            persons = self.attempts.persons[self.first]
            self.attempts.refuse_anonymous(self.first[np.bincount(persons)[persons] > 1], "occasion")
        return Responses(
            items,
            self.attempts.ids_of(self.first),
            Answers.blank(len(self.first), len(items)),
            weights,
            groups,
            group_names,
            occasions,
            occasion_names,
            self._covariates() if "covariates" in self.read else (),
            None if "cluster" not in self.read else self._labels("cluster", "cluster")[0],
            self._replicates(np.ones(len(self.first)) if weights is None else weights),
        )

    def _of_person(self, values: NDArray[Any], what: str, setting: str) -> NDArray[Any]:
        """From a value in each row of the table, which must be the same in all of a person's."""
        if len(self.attempts.ids) < len(values):
            self.attempts.check_constant(values, self.attempts.persons, what, setting)
        return values[self.first]

    def _numbers(self, position: int) -> tuple[Ints, Floats]:
        """Each row's code, and the codes' numbers or NaN."""
        column, title = self.attempts.column(position), self.layout.table.names[position]
        codes, levels = column.coded()
        numbers = levels if column.is_numeric else cells.amounts(levels, title, self.attempts.decimal_comma)
        return codes, np.array(numbers, float)

    def amounts(self, setting: str, position: int | None = None) -> Floats | None:
        """Weights or frequencies, from the column that the setting names or else from this one."""
        if position is None and (position := self.layout.column(self.read, setting)) is None:
            return None
        codes, values = self._numbers(position)
        # Within this range, sums of squares neither overflow nor vanish.
        usable = (values == 0) | (values >= 1e-100) & (values <= 1e100)
        what, wanted = "weight", "0, or a number from 1e-100 to 1e100"
        if setting == "frequency":
            usable, what, wanted = usable & (values == np.rint(values)), setting, "a whole number from 0 up"
        self.attempts.refuse(~usable[codes], position, f"a {what}: {wanted}", setting)
        return self._of_person(values[codes], what, setting)

    def _labels(self, setting: str, what: str) -> tuple[Ints, list[str]]:
        (position,) = self.layout.columns(self.read, setting)
        column = self.attempts.column(position)
        self.attempts.refuse(column.map(cells.is_blank, bool), position, f"a {what}", setting)
        codes, labels = column.labels()
        return self._of_person(codes, what, setting), labels

    def _groups(self) -> tuple[Ints | None, tuple[str, ...]]:
        if "group" not in self.read:
            return None, ()
        members, groups = self._labels("group", "group")
        with blame("read.group"):
            size_limits.check(len(groups), GROUPS, f"groups in column {self.read['group']!r}", "Merge some.")
        names.check(groups, "group")
        return members, tuple(groups)

    def _covariates(self) -> tuple[Covariate, ...]:
        positions, missing = self.layout.columns(self.read, "covariates"), self.read.get("covariate_missing", {})
        size_limits.check(len(positions), size_limits.COVARIATES, "covariates", "Name fewer in `read.covariates`.")
        titles = [self.layout.table.names[j] for j in positions]
        categorical = [self.layout.table.names[j] for j in self.layout.columns(self.read, "categorical")]
        for setting, named in (("categorical", categorical), ("covariate_missing", list(missing))):
            if None in (found := names.match(named, titles)):
                fault = f"`read.{setting}` names {cells.quote(named[found.index(None)])}, which is no covariate."
                raise InputError(f"{fault} Correct it, or add it to `read.covariates`.", f"read.{setting}")
        return tuple(
            self._covariate(position, title in categorical, self._missing_codes(position, codes))
            for position, title, codes in zip(positions, titles, names.by_item(missing, titles), strict=True)
        )

    def _missing_codes(self, position: int, stated: list[Any] | None) -> set[str | float]:
        """A code for a missing answer, such as 9, may be a real age, so the user is asked which it is."""
        if stated is None and (codes := set(map(cells.code, self.read.get("missing", ())))):
            column, title = self.attempts.column(position), self.layout.table.names[position]
            if (found := column.map(lambda cell: not cells.is_blank(cell) and cells.code(cell) in codes, bool)).any():
                raise InputError(
                    f"The covariate {title!r} has {cells.quote(column.cell(int(found.argmax())))}, which is in "
                    "`read.missing`. That applies only to answers, so give the covariate its own codes in "
                    "`read.covariate_missing`, or an empty list if all its values are real.",
                    "read.covariate_missing",
                )
        return set(map(cells.code, stated or ()))

    def _covariate(self, position: int, is_categorical: bool, missing: set[str | float]) -> Covariate:
        """It is numeric if its cells are numbers, unless `read.categorical` names it. It may change by occasion."""
        title, column = self.layout.table.names[position], self.attempts.column(position)
        is_missing = column.map(lambda cell: cells.is_blank(cell) or cells.code(cell) in missing, bool)
        if is_missing.all():
            raise InputError(f"The covariate {title!r} has no values. Fill it in, or leave it out.", "read.covariates")
        order = self.layout.table.categories(position)
        categories: tuple[str, ...] = ()
        is_categorical |= bool(order)
        if not is_categorical and times.holds_dates(column.take(~is_missing)):
            raise InputError(
                f"The covariate {title!r} holds dates. Give numbers in their place, such as an age or the days since "
                "a start. For each date to be a category, name the column in `read.categorical`.",
                "read.covariates",
            )
        if not is_categorical:
            codes, numbers = self._numbers(position)
            values = np.where(is_missing, np.nan, numbers[codes])
            unread = ~is_missing & ~(np.abs(values) <= 1e100)
            is_categorical = bool(2 * unread.sum() > (~is_missing).sum())
            wanted = "a number like the rest, unless `read.categorical` or `read.covariate_missing` says otherwise"
            self.attempts.refuse(unread & (not is_categorical), position, wanted, "covariates")
        if is_categorical:
            values = np.full(len(is_missing), np.nan)
            values[~is_missing], categories = _categories(*column.take(~is_missing).labels(), order, title)
        self.attempts.check_constant(values, self.sittings, f"value in column {title!r}", "covariates")
        return Covariate(title, values[self.first], categories)

    def _replicates(self, weights: Floats) -> Replicates | None:
        if "jackknife_zone" in self.read:
            return self._jackknife(weights)
        if not (positions := self.layout.columns(self.read, "replicate_weights")):
            return None
        if len(positions) < 2 or self.layout.column(self.read, "weight") in positions:
            fault = f"`read.replicate_weights` names {names.listed([self.layout.table.names[j] for j in positions])}."
            raise InputError(f"{fault} Name all the replicates, and not the full weight.", "read.replicate_weights")
        self._check_replicates(len(positions))
        columns = np.array([self.amounts("replicate_weights", position) for position in positions], float)
        factor = self.read.get("replicate_factor") or 1 / (len(columns) * (1 - self.read["fay"]) ** 2)
        if (columns == weights).all():
            fault = "Every replicate is the same as the full weight, so they cannot show how samples vary."
            raise InputError(f"{fault} Check the columns, or use `read.cluster`.", "read.replicate_weights")
        return _checked_replicates(columns.T.copy(), factor, "replicate_weights")

    def _jackknife(self, weights: Floats) -> Replicates:
        """A replicate doubles the weights in one half of a zone, and drops the other half."""
        zones, zone_names = self._labels("jackknife_zone", "zone")
        (position,) = self.layout.columns(self.read, "jackknife_half")
        halves = self.attempts.column(position).map(cells.number, float)
        self.attempts.refuse((halves != 0) & (halves != 1), position, "a half of a zone: 0 or 1", "jackknife_half")
        halves = self._of_person(halves, "half of a zone", "jackknife_half")
        if not np.intersect1d(zones[halves == 0], zones[halves == 1]).size:
            fault = "No jackknife zone has persons in both of its halves, so the zones cannot show how samples vary."
            raise InputError(f"{fault} Check the two columns, or use `read.cluster`.", "read.jackknife_half")
        doubled = [halves] if self.read.get("jackknife") == "one_half" else [halves, 1 - halves]
        self._check_replicates(len(zone_names) * len(doubled))
        is_inside = zones[:, None] == np.arange(len(zone_names))
        factors = np.hstack([np.where(is_inside, 2 * half[:, None], 1) for half in doubled])
        return _checked_replicates(factors * weights[:, None], 1 / len(doubled), "jackknife_zone")

    def _check_replicates(self, count: int) -> None:
        remedy = "Use `read.cluster` instead."
        size_limits.check(count, size_limits.REPLICATES, "replicates", remedy)
        size_limits.check(count * len(self.first), size_limits.OBJECT_CELLS, "replicate weights", remedy)


def _categories(codes: Ints, labels: list[str], order: tuple[str, ...], title: str) -> tuple[Ints, tuple[str, ...]]:
    """The codes and labels in a factor's own order, or else with numbers by size."""
    with blame("read.covariates"):
        size_limits.check(len(labels), GROUPS, f"categories in column {title!r}", "Merge some, or write numbers.")
        names.check(labels, "category")
    ranks = [order.index(label) if label in order else cells.number(label) for label in labels]
    ordered = np.arange(len(labels)) if None in ranks else np.array(ranks).argsort()
    return ordered.argsort()[codes], tuple(labels[j] for j in ordered)


def _checked_replicates(weights: Floats, factor: float, setting: str) -> Replicates:
    if not weights.any(axis=0).all():
        raise InputError("A replicate gives everybody a weight of 0. Check its column.", f"read.{setting}")
    return Replicates(weights, factor)
