"""A screening's page: which domains pass, and why the others fall out."""

from cogdx.blueprints.domain_factors import FACTORS, ScreeningResult
from cogdx.common.display import count
from cogdx.reports.blocks import Bullets, Column, Finding, Page, Section, Table, warnings_of

_TITLES = ("Yes/no attributes", "Suitable number", "Measurable alone", "Familiar items")


def page(result: ScreeningResult) -> Page:
    domains = result.domains
    findings = [
        Finding(f"Use rule {each.model.rule}. {each.model.reason}", "good", f"{each.name} passes.")
        for each in domains
        if each.passed and each.model
    ]
    rows = [{"domain": each.name, "attributes": each.attributes, **each.factors} for each in domains]
    blocks = [
        *(findings or [Finding("No domain passes all four factors.", "bad")]),
        Section("The four factors", Table(rows, ["domain", "attributes", *map(_column, FACTORS, _TITLES)])),
        Section("Why the others do not pass", Bullets([f"{d.name}: {why}" for d in domains for why in d.reasons])),
        warnings_of(result),
    ]
    return Page("Domain screening", f"{len(result.passed)} of {count(len(domains), 'domain')} passed.", blocks)


def _column(factor: str, title: str) -> Column:
    return Column(factor, title, tone=lambda row: "good" if row[factor] else "bad")
