"""How each item's rule and link were chosen, and then the mixed model's own report."""

from collections import Counter
from collections.abc import Callable

from cogdx.common.display import count, listing, p_value
from cogdx.common.types import Json
from cogdx.reports import fit
from cogdx.reports.blocks import Column, Columns, Details, Finding, Page, Section, Table


def page(result: Json) -> Page:
    selection, report = result["selection"], fit.page(result)
    blocks = [*_findings(result), Section("Rules", *_rules(selection)), Section("Links", _links(selection))]
    return Page("Rules and links", report.subtitle, [*blocks, Section("The mixed model", *report.blocks)])


def _findings(result: Json) -> list[Finding]:
    items, general, mixed = result["selection"]["items"], result["selection"]["general"], result["fit"]
    rules = Counter(item["rule"].upper() for item in items if item["rules"])
    links = Counter(item["link"] for item in items if item["links"])
    found = [
        Finding(f"{listing([f'{name} for {count(n, noun)}' for name, n in chosen.most_common()])}.", lead=lead)
        for lead, chosen, noun in (("Rules:", rules, "item"), ("Links:", links, "item"))
        if chosen
    ]
    if not found:
        return [Finding("Every item has one attribute for each step, or a stated rule.", lead="There was no choice.")]
    text = f"The mixed model has {mixed['parameters']:,} parameters, and the general one {general['parameters']:,}."
    if mixed["bic"] is None:
        return [*found, Finding(text)]
    gain = general["bic"] - mixed["bic"]
    change = f"{abs(gain):,.1f} {'higher' if gain < 0 else 'lower'}" if round(gain, 1) else "the same"
    text += f" Its BIC is {change}."
    return [*found, Finding(text, "caution" if gain < -1 else "good")]


def _choices(items: list[Json], choice: str, figure: str) -> tuple[list[Json], list[str]]:
    """A row for each item that had a choice, with its figure under each option; and the options."""
    rows = [
        {**item, **{each[choice]: each[figure] for each in item[f"{choice}s"]}} for item in items if item[f"{choice}s"]
    ]
    return rows, [each[choice] for each in rows[0][f"{choice}s"]] if rows else []


def _rules(selection: Json) -> tuple[Table, Details]:
    def table(figure: str, show: Callable[[float], str], caption: str) -> Table:
        def column(rule: str) -> Column:
            return Column(rule, rule.upper(), show, lambda row: "good" if row["rule"] == rule else None)

        rows, rules = _choices(selection["items"], "rule", figure)
        first: Columns = [Column("name", "Item"), "attributes", Column("rule", show=str.upper)]
        return Table(rows, [*first, *map(column, rules)], caption)

    tests = (
        f"Wald tests' p-values, corrected for the number of items. Under {selection['alpha']:g} a rule is rejected. "
        "Of the others the simplest is taken, and among equally simple ones the likeliest."
    )
    deltas = "How far each rule is behind the likeliest, as twice the log of the Bayes factor. Under 2 is a tie."
    likeliest = Details("How likely each rule is", table("delta", "{:,.1f}".format, deltas))
    return table("adjusted_p", p_value, tests), likeliest


def _links(selection: Json) -> Table:
    def column(link: str) -> Column:
        return Column(link, show="{:,.1f}".format, tone=lambda row: "good" if row["link"] == link else None)

    rows, links = _choices(selection["items"], "link", "delta")
    caption = f"How far each link is behind the best, by {selection['criterion'].upper()}. Under 2 is a tie."
    return Table(rows, [Column("name", "Item"), "link", *map(column, links)], caption)
