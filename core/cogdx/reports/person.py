"""One person's skill report, written for that person and their teacher."""

from cogdx.common.display import listing, percent
from cogdx.common.types import Json
from cogdx.jobs.kinds.score import ScoreResult
from cogdx.reports import levels
from cogdx.reports.blocks import Bullets, Column, Columns, Finding, Page, Section, Table, Tone
from cogdx.statistics.fit_result import FitResult
from cogdx.statistics.verdict import has_sound_rate, is_incoherent, verdict_of

SURE = 0.8
"""A call that is less likely than this to be right is marked as unsure."""

_TONES: dict[str, Tone] = {
    "Mastered": "good",
    "Mastered (unsure)": "caution",
    "Not yet (unsure)": "caution",
    "Not yet": "bad",
    "Cannot tell": "neutral",
}


def page(result: FitResult | ScoreResult, person: Json) -> Page:
    # A batch that was only scored may be one person, so only a fit has a group to compare with.
    rates, doubtful = dict[str, float](), set[str]()
    if isinstance(result, FitResult):
        rates = {each.name: each.mastery for each in result.attributes if has_sound_rate(result, each)}
        doubtful = {each.name for each in result.attributes if is_incoherent(each)}
    if result.attributes[0].levels:
        return _page(result, person, *_by_level(result, person, doubtful))
    rows = [
        {
            "skill": name,
            "result": _call(person, name, digit, name in doubtful),
            "chance": chance,
            "answered": person["answered"][name],
            "rate": rates.get(name),
        }
        for (name, chance), digit in zip(person["mastery"].items(), person["profile"], strict=True)
    ]
    for row in rows:
        if row["result"] == "Cannot tell":
            row["chance"] = None

    def tone(row: Json) -> Tone:
        return _TONES[row["result"]]

    columns: Columns = [
        "skill",
        Column("result", tone=tone),
        Column("chance", "Chance of mastery", percent, tone, bar=True),
        Column("answered", "Answers"),
        Column("rate", "Whole group", percent),
    ]
    legend = " Whole group is the share of everyone tested who has mastered it." if any(rates.values()) else ""
    return _page(result, person, _findings(rows), Table(rows, columns), legend)


def _page(result: FitResult | ScoreResult, person: Json, findings: list[Finding], table: Table, legend: str) -> Page:
    if person["no_answers"]:
        findings = [Finding("Nothing can be said about any skill.", "caution", "No answers were recorded.")]
    notes = [
        f"Answers counts the questions answered that need the skill.{legend}",
        "The chance comes from the whole pattern of answers. It is not a mark, nor the share of questions got right.",
        "Anyone can slip or guess, so a result may be wrong. It describes one day, and practice changes it.",
    ]
    blocks = [
        _provisional(result),
        _misfit(person),
        *findings,
        Section("Skills", table),
        Section("How to read this", Bullets(notes)),
    ]
    return Page("Skill report", person["person"], blocks)


def _by_level(result: FitResult | ScoreResult, person: Json, doubtful: set[str]) -> tuple[list[Finding], Table, str]:
    """The findings, the table and its legend, for attributes that have levels."""
    rows: list[Json] = []
    for each, digit in zip(result.attributes, person["profile"], strict=True):
        row = {"skill": each.name, "answered": person["answered"][each.name]}
        if digit == "?" or each.name in person["undetermined"]:
            rows.append(row | {"result": "Cannot tell", "tone": "neutral", "height": -1})
            continue
        level, chances = int(digit), person["level_probabilities"][each.name]
        name, height = levels.labels(each.levels)[level], level / (len(chances) - 1)
        is_sure = chances[level] >= SURE and each.name not in doubtful
        called = name[:1].upper() + name[1:] + ("" if is_sure else " (unsure)")
        tone = {0.0: "bad", 1.0: "good"}.get(height, "neutral") if is_sure else "caution"
        rows.append(row | {"result": called, "tone": tone, "height": height} | levels.share_cells(each.levels, chances))
    alike: dict[tuple[str, Tone], list[str]] = {}
    for row in sorted(rows, key=lambda row: (-row["height"], row["result"])):
        alike.setdefault((row["result"], row["tone"]), []).append(row["skill"])
    columns: Columns = [
        "skill",
        Column("result", "Level", tone=lambda row: row["tone"]),
        *levels.share_columns([each.levels for each in result.attributes]),
        Column("answered", "Answers"),
    ]
    findings = [Finding(f"{listing(skills)}.", tone, f"{called}:") for (called, tone), skills in alike.items()]
    return findings, Table(rows, columns), " Each percentage is the chance of being at that level."


def _provisional(result: FitResult | ScoreResult) -> Finding | None:
    """Only a fit's result says how good the calibration is."""
    if not isinstance(result, FitResult) or (verdict := verdict_of(result)).level not in ("unreliable", "uncertain"):
        return None
    tone: Tone = "bad" if verdict.level == "unreliable" else "caution"
    return Finding(verdict.reasons[0], tone, "These results are provisional, as the test needs checking.")


def _misfit(person: Json) -> Finding | None:
    if not person.get("misfit"):
        return None
    text = "They fit no set of skills well, as can happen after guessing or rushing. Read the results with care."
    return Finding(text, "caution", "These answers are unusual.")


def _call(person: Json, name: str, digit: str, is_doubtful: bool) -> str:
    """`is_doubtful` says that the answers do not show that the test measures this skill."""
    if person["no_answers"] or digit == "?" or name in person["undetermined"]:
        return "Cannot tell"
    chance, called = person["mastery"][name], digit == "1"
    is_sure = (chance if called else 1 - chance) >= SURE and not is_doubtful
    return ("Mastered" if called else "Not yet") + ("" if is_sure else " (unsure)")


def _findings(rows: list[Json]) -> list[Finding]:
    wording: dict[Tone, tuple[str, str]] = {
        "good": ("Mastered:", ""),
        "bad": ("To work on:", ""),
        "caution": ("Unsure:", " A few more questions would help to settle it."),
        "neutral": ("Cannot tell:", " These answers say nothing either way."),
    }
    return [
        Finding(f"{listing(skills)}.{advice}", tone, lead)
        for tone, (lead, advice) in wording.items()
        if (skills := [row["skill"] for row in rows if _TONES[row["result"]] == tone])
    ]
