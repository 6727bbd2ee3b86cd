"""How each item's rule and link were chosen, and then the mixed model's own report."""

from collections import Counter
from collections.abc import Callable

from cogdx.common.display import count, listing, p_value
from cogdx.diagnostics.selection.selection_results import SelectionEvidence, SelectionResult
from cogdx.reports import fit
from cogdx.reports.blocks import Column, Columns, Details, Finding, Page, Section, Table


def page(result: SelectionResult) -> Page:
    selection, report = result.selection, fit.page(result)
    blocks = [*_findings(result), Section("Rules", *_rules(selection)), Section("Links", _links(selection))]
    return Page("Rules and links", report.subtitle, [*blocks, Section("The mixed model", *report.blocks)])


def _findings(result: SelectionResult) -> list[Finding]:
    items, general, mixed = result.selection.items, result.selection.general, result.fit
    rules = Counter(item.rule.upper() for item in items if item.rules and not item.undecided)
    links = Counter(item.link for item in items if item.link and item.links)
    found = [
        Finding(listing([f"{name} for {count(n, 'item')}" for name, n in chosen.most_common()]) + ".", lead=lead)
        for lead, chosen in (("Rules:", rules), ("Links:", links))
        if chosen
    ]
    if undecided := [item.name for item in items if item.undecided]:
        lead = f"The data do not settle the rule of {count(len(undecided), 'item')}."
        found.append(Finding(f"The general rule stays for {listing(undecided, 12)}.", "caution", lead))
    if not found:
        return [Finding("Every item has one attribute for each step, or a stated rule.", lead="There was no choice.")]
    text = f"The mixed model has {mixed.parameters:,} parameters, and the general one {general.parameters:,}."
    if mixed.bic is None:
        return [*found, Finding(text)]
    gain = general.bic - mixed.bic
    change = f"{abs(gain):,.1f} {'higher' if gain < 0 else 'lower'}" if round(gain, 1) else "the same"
    return [*found, Finding(f"{text} Its BIC is {change}.", "caution" if gain < -1 else "good")]


def _option(choice: str, option: str, title: str | None, show: Callable[[float], str]) -> Column:
    """The column of one rule or link, marked in the rows that chose it."""
    return Column(option, title, show, lambda row: "good" if row[choice] == option else None)


def _rules(selection: SelectionEvidence) -> tuple[Table, Details]:
    items = [item for item in selection.items if item.rules]
    rules = dict.fromkeys(test.rule for item in items for test in item.rules)

    def table(figure: str, show: Callable[[float], str], caption: str) -> Table:
        rows = [item.to_dict() | {test.rule: getattr(test, figure) for test in item.rules} for item in items]
        first: Columns = [Column("name", "Item"), "attributes", Column("rule", show=str.upper)]
        return Table(rows, [*first, *(_option("rule", rule, rule.upper(), show) for rule in rules)], caption)

    tests = (
        f"Wald tests' p-values, corrected for the number of items. Under {selection.alpha:g} a rule is rejected. "
        "Of the others the likeliest is taken, if the data tell it from the other kinds of rule."
    )
    deltas = "How far each rule is behind the likeliest, as twice the log of the Bayes factor. Under 2 is a tie."
    likeliest = Details("How likely each rule is", table("delta", "{:,.1f}".format, deltas))
    return table("adjusted_p", p_value, tests), likeliest


def _links(selection: SelectionEvidence) -> Table:
    items = [item for item in selection.items if item.links]
    links = dict.fromkeys(each.link for item in items for each in item.links)
    return Table(
        [item.to_dict() | {each.link: each.delta for each in item.links} for item in items],
        [Column("name", "Item"), "link", *(_option("link", link, None, "{:,.1f}".format) for link in links)],
        f"How far each link is behind the best, by {selection.criterion.upper()}. Under 2 is a tie. The stated "
        "link stays if the data are too few to settle the item's rule.",
    )
