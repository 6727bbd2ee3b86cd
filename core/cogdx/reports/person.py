"""One person's skill report, written for that person and their teacher."""

from collections.abc import Sequence
from dataclasses import replace
from operator import itemgetter
from typing import NamedTuple

import numpy as np

from cogdx.common.display import count, listing, percent
from cogdx.common.types import Json
from cogdx.jobs.kinds.score import ScoreResult
from cogdx.reports import levels
from cogdx.reports.blocks import Bullets, Column, Columns, Finding, Page, Section, Table, Tone
from cogdx.reports.levels import Levels
from cogdx.scoring.profiles import Profiles
from cogdx.statistics.fit_result import FitResult
from cogdx.statistics.verdict import has_sound_rate, is_incoherent, verdict_of

SURE = 0.8
"""A call that is less likely than this to be right is marked as unsure."""
MOST_UNMET = 5
"""Skills that the person never met are listed if they are this few, and otherwise only counted."""
MOST_OCCASIONS = 7

_TONE = itemgetter("tone")


class Skill(NamedTuple):
    """What a person's report needs to know of an attribute."""

    name: str
    levels: Levels = ()
    rate: float | None = None
    """The share of the whole group who have mastered it, if that can be stated."""
    is_doubtful: bool = False
    """Whether the answers fail to show that the test measures it."""


def skills_of(result: FitResult | ScoreResult) -> list[Skill]:
    if not isinstance(result, FitResult):
        # A batch that was only scored may be one person, so only a fit has a group to compare with.
        return [Skill(each.name, each.levels) for each in result.attributes]
    return [
        Skill(each.name, each.levels, each.mastery if has_sound_rate(result, each) else None, is_incoherent(each))
        for each in result.attributes
    ]


def histories(profiles: Profiles) -> dict[str, list[Json]]:
    """By person, their entries of `Profiles.to_list` from the first occasion to the last."""
    in_order = profiles if profiles.occasions is None else profiles.take(np.argsort(profiles.occasions, kind="stable"))
    found: dict[str, list[Json]] = {}
    for row in in_order.to_list():
        found.setdefault(row["person"], []).append(row)
    return found


def page(
    result: FitResult | ScoreResult, history: Sequence[Json], with_verdict: bool = True, fit: FitResult | None = None
) -> Page:
    """`fit` is the one by which a score was made. Its verdict holds for the score too."""
    own = sheet(skills_of(result), history)
    verdict = _provisional(fit or result) if with_verdict else None
    return replace(own, blocks=[verdict, _unlinked(result, history), *own.blocks])


def sheet(skills: Sequence[Skill], history: Sequence[Json]) -> Page:
    """The report without a word on how good the test is, which the caller must add.

    It is of the last occasion at which the person answered anything, and shows the path over all of them.
    """
    person = next((row for row in reversed(history) if not row["no_answers"]), history[-1])
    unmet = {each.name for each in skills if not any(row["answered"][each.name] for row in history)}
    left_out = unmet if len(unmet) > MOST_UNMET else set()
    rows = [row for row in _rows(skills, person) if row["skill"] not in left_out]
    findings, table, legend = _by_level(skills, rows) if skills[0].levels else _by_mastery(rows)
    if person["no_answers"]:
        findings = [Finding("Nothing can be said about any skill.", "caution", "No answers were recorded.")]
    elif left_out:
        findings.append(
            Finding(f"No question was answered on {count(len(left_out), 'other skill')}.", "neutral", "Not met:")
        )
    notes = [
        f"Answers counts the questions answered that need the skill.{legend}",
        "The chance comes from the whole pattern of answers. It is not a mark, nor the share of questions got right.",
        "Anyone can slip or guess, so a result may be wrong. It describes one day, and practice changes it.",
    ]
    blocks = [
        _misfit(person),
        *findings,
        Section(f"Skills at the latest sitting: {person['occasion']}" if "occasion" in person else "Skills", table),
        Section("Over time", _path(skills, history, left_out) if history[1:] else None),
        Section("How to read this", Bullets(notes)),
    ]
    return Page("Skill report", person["person"], blocks)


def _rows(skills: Sequence[Skill], person: Json) -> list[Json]:
    """A row for each skill. Its `height` runs from 0 for the lowest level to 1 for the top, and is -1 for no call."""
    rows = []
    for skill, digit in zip(skills, person["profile"], strict=True):
        # The whole group's rate is not that of any one occasion.
        row = {
            "skill": skill.name,
            "answered": person["answered"][skill.name],
            "rate": None if "occasion" in person else skill.rate,
        }
        if person["no_answers"] or digit == "?" or skill.name in person["undetermined"]:
            rows.append(row | {"result": "Cannot tell", "tone": "neutral", "height": -1})
            continue
        level, mastery = int(digit), person["mastery"][skill.name]
        chances = person["level_probabilities"][skill.name] if skill.levels else (1 - mastery, mastery)
        name = levels.labels(skill.levels)[level] if skill.levels else ("Not yet", "Mastered")[level]
        is_sure, height = chances[level] >= SURE and not skill.is_doubtful, level / (len(chances) - 1)
        called = name[:1].upper() + name[1:] + ("" if is_sure else " (unsure)")
        tone = {0.0: "bad", 1.0: "good"}.get(height, "neutral") if is_sure else "caution"
        shares = levels.share_cells(skill.levels, chances) if skill.levels else {"chance": mastery}
        rows.append(row | {"result": called, "tone": tone, "height": height} | shares)
    return rows


def _by_mastery(rows: list[Json]) -> tuple[list[Finding], Table, str]:
    """The findings, the table and its legend, for attributes that are mastered or not."""
    columns: Columns = [
        "skill",
        Column("result", tone=_TONE),
        Column("chance", "Chance of mastery", percent, _TONE, bar=True),
        Column("answered", "Answers"),
        Column("rate", "Whole group", percent),
    ]
    has_rates = any(row["rate"] for row in rows)
    legend = " Whole group is the share of everyone tested who has mastered it." if has_rates else ""
    return _findings(rows), Table(rows, columns), legend


def _by_level(skills: Sequence[Skill], rows: list[Json]) -> tuple[list[Finding], Table, str]:
    """The same for attributes that have levels."""
    alike: dict[tuple[str, Tone], list[str]] = {}
    for row in sorted(rows, key=lambda row: (-row["height"], row["result"])):
        alike.setdefault((row["result"], row["tone"]), []).append(row["skill"])
    columns: Columns = [
        "skill",
        Column("result", "Level", tone=_TONE),
        *levels.share_columns([each.levels for each in skills]),
        Column("answered", "Answers"),
    ]
    findings = [Finding(f"{listing(names)}.", tone, f"{called}:") for (called, tone), names in alike.items()]
    return findings, Table(rows, columns), " Each percentage is the chance of being at that level."


def _path(skills: Sequence[Skill], history: Sequence[Json], left_out: set[str]) -> Table:
    """Skills by occasions. A long path shows its first occasion and its last few."""
    shown = [history[0], *history[1:][1 - MOST_OCCASIONS :]]
    rows: list[Json] = [{"skill": each.name} for each in skills]
    columns: Columns = ["skill"]
    for place, person in enumerate(shown):
        for row, own in zip(rows, _rows(skills, person), strict=True):
            row[f"at {place}"] = percent(own["chance"]) if "chance" in own else own["result"]
            row[f"tone {place}"] = own["tone"]
        columns.append(Column(f"at {place}", person["occasion"], tone=itemgetter(f"tone {place}")))
    caption = f"The {'level' if skills[0].levels else 'chance of mastery'} at each sitting."
    if len(shown) < len(history):
        caption += f" These are the first and the last {len(shown) - 1} of {len(history)}."
    return Table([row for row in rows if row["skill"] not in left_out], columns, caption)


def _provisional(result: FitResult | ScoreResult) -> Finding | None:
    """Only a fit's result says how good the calibration is."""
    if not isinstance(result, FitResult) or (verdict := verdict_of(result)).level not in ("unreliable", "uncertain"):
        return None
    tone: Tone = "bad" if verdict.level == "unreliable" else "caution"
    return Finding(verdict.reasons[0], tone, "These results are provisional, as the test needs checking.")


def _unlinked(result: FitResult | ScoreResult, history: Sequence[Json]) -> Finding | None:
    """A path is no evidence of learning where the occasions are not on one scale."""
    if not isinstance(result, FitResult) or not history[1:]:
        return None
    place = {each.name: at for at, each in enumerate(result.occasions)}
    skills = [
        each.attribute
        for each in result.growth
        if any(
            row["answered"][each.attribute] and each.mastery[place[row["occasion"]]] is None
            for row in history
            if row["occasion"] in place
        )
    ]
    text = (
        f"The sittings had different questions on {listing(skills)}, so a change may only mean easier or harder ones."
    )
    return Finding(text, "caution", "The sittings do not compare.") if skills else None


def _misfit(person: Json) -> Finding | None:
    if not person.get("misfit"):
        return None
    text = "They fit no set of skills well, as can happen after guessing or rushing. Read the results with care."
    return Finding(text, "caution", "These answers are unusual.")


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
        if (skills := [row["skill"] for row in rows if row["tone"] == tone])
    ]
