"""A calibration's items as the records of a result. They may be 200,000, so each field is made for a batch at once."""

from collections.abc import Iterable, Sequence
from itertools import compress, repeat
from typing import Any

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from cogdx.common import bits, radix, records
from cogdx.common.records import FrozenDict
from cogdx.common.types import Floats
from cogdx.io.model_report import ItemModelReport
from cogdx.model import links
from cogdx.model.calibration import Calibration
from cogdx.model.shape import Shape
from cogdx.statistics.assembly.option_reports import with_options
from cogdx.statistics.fit_result import Coefficient, ItemReport
from cogdx.statistics.goodness.item_fit import ItemFits
from cogdx.statistics.goodness.item_flags import concerns
from cogdx.statistics.matrices import plain


def items(
    calibration: Calibration, errors: Sequence[Floats] | None = None, fits: ItemFits | None = None
) -> tuple[ItemReport, ...]:
    """The items in the design's order, which `errors` and `fits` follow too."""
    design = calibration.design
    fits, (guess, slip) = fits or ItemFits.unknown(len(design.item_names)), _guesses_and_slips(calibration)
    by_item = [guess, slip, 1 - slip - guess, *concerns(guess, slip, fits, not calibration.is_exact)]
    names, found = np.array(design.item_names, object), np.empty(len(guess), object)
    batches = zip(design.batches, design.batch_attributes, calibration.batch_probabilities, strict=True)
    by_statistic: Sequence[NDArray] = fits
    fit_columns = np.stack([each if each.dtype.hasobject else np.array(plain(each), object) for each in by_statistic])
    with records.already_frozen():
        for (shape, js, columns), attributes, tables in batches:
            # The errors are in the order of `figures.of_item`.
            estimates = links.reported_coefficients(shape, calibration.coefficients[columns])
            se, size = None if errors is None else np.array([errors[j] for j in js]).T, estimates.shape[1]
            needs = np.array(design.attributes, object)[attributes].T.tolist()
            tables = tables[:, shape.allowed].transpose(1, 2, 0)
            guesses, slips, idis, *concern = (column[js].tolist() for column in by_item)
            fields = zip(
                names[js].tolist(),
                zip(*needs, strict=True),
                repeat(len(shape.steps)),
                repeat(ItemModelReport(**vars(shape.model))),
                _by_profile(shape, tables),
                repeat(None) if se is None else _by_profile(shape, se[size:-3].reshape(tables.shape)),
                _coefficients(shape, needs, estimates, None if se is None else se[:size]),
                guesses,
                slips,
                idis,
                *([repeat(None)] * 3 if se is None else plain(se[-3:])),
                *concern,
            )
            found[js] = _with_fits(fields, fit_columns[:, js].tolist())
    for shape, js, _ in design.batches:
        for j in js if shape.rule.native_parameters else ():
            found[j] = replace(found[j], **calibration.native_parameters(design.items[j]))
    for j, name in enumerate(design.item_names if design.q_matrix.options else ()):
        if options := design.q_matrix.options.get(name):
            found[j] = with_options(found[j], options, design.attributes)
    return tuple(found.tolist())


def _with_fits(fields: Iterable[tuple[Any, ...]], columns: list[list[Any]]) -> NDArray[np.object_]:
    """The records, from their own fields and the columns of `ItemFits`, which can only be given by name."""
    reports = (
        ItemReport(
            *own,
            answered=answered,
            p_value=p_value,
            unseen_scores=unseen,
            key_z=key_z,
            rmsea=rmsea,
            chance_rmsea=chance,
            max_z=max_z,
            pair_p=pair_p,
            worst_pair=worst,
        )
        for own, answered, p_value, unseen, key_z, rmsea, chance, max_z, pair_p, worst in zip(
            fields, *columns, strict=True
        )
    )
    return np.fromiter(reports, object, len(columns[0]))


def _by_profile(shape: Shape, tables: Floats) -> Iterable[FrozenDict]:
    """From (allowed profiles, scores, items) figures, each item's rows by the profile's label."""
    labels = list(compress(radix.labels(shape.levels), shape.allowed.tolist()))
    rows = zip(*(zip(*table, strict=True) for table in plain(tables)), strict=True)
    return map(FrozenDict, map(zip, repeat(labels), rows))


def _coefficients(
    shape: Shape, needs: list[list[str]], estimates: Floats, errors: Floats | None
) -> Iterable[tuple[Coefficient, ...]]:
    """Each item's records, from its attributes' names, (items, terms) estimates and (terms, items) errors."""
    by_term = []
    for place, (term, values) in enumerate(zip(shape.reported, estimates.T.tolist(), strict=True)):
        names = zip(*(needs[k] for k in bits.members(term.subset)), strict=True) if term.subset else repeat(())
        se = repeat(None) if errors is None else plain(errors[place])
        by_term.append(map(Coefficient, repeat(term.step), names, repeat(term.kind), values, se))
    return zip(*by_term, strict=True)


def _guesses_and_slips(calibration: Calibration) -> Floats:
    figures = np.empty((2, len(calibration.design.item_names)))
    for (shape, positions, _), tables in zip(calibration.design.batches, calibration.batch_probabilities, strict=True):
        shares = tables[:, [0, -1]] @ shape.marks / shape.marks[-1]
        figures[:, positions] = shares[:, 0], 1 - shares[:, 1]
    return figures
