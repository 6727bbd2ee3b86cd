"""Which option of a multiple-choice item draws which profile."""

from msgspec.structs import replace

from cogdx.common import bits
from cogdx.model.data import Options
from cogdx.statistics.fit_result import ItemReport, OptionReport


def with_options(item: ItemReport, options: Options, attributes: tuple[str, ...]) -> ItemReport:
    """From a report whose scores are the options, one that lists them and whose scores are wrong and right."""
    chances, errors, wrong = item.probabilities, item.probabilities_se, options.wrong
    reports = [
        OptionReport(
            label,
            attributes=tuple(attributes[k] for k in bits.members(needs)),
            is_right=place >= wrong,
            probabilities={profile: row[place] for profile, row in chances.items()},
            probabilities_se={profile: row[place] for profile, row in errors.items()} if errors else None,
            draws=tuple(profile for profile, row in chances.items() if row[place] == max(row)),
        )
        for place, (label, needs) in enumerate(zip(options.labels, options.needs, strict=True))
    ]
    has_one_key = len(options.right) == 1
    marked_errors = errors and {profile: (row[-1] if has_one_key else None,) * 2 for profile, row in errors.items()}
    return replace(
        item,
        top_score=1,
        probabilities={profile: (sum(row[:wrong]), sum(row[wrong:])) for profile, row in chances.items()},
        probabilities_se=marked_errors,
        options=tuple(sorted(reports, key=lambda each: each.option.casefold())),
    )
