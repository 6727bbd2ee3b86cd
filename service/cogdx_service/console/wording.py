"""The console's words. The rest of cogdx speaks to statisticians and programmers, and this to teachers."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from cogdx.common.display import heading
from cogdx.reports.blocks import Tone
from cogdx.statistics.comparison.model_comparison import ComparisonResult

_KINDS = {
    "fit": "Diagnosis",
    "score": "Scored class",
    "comparison": "Comparison of models",
    "validation": "Check of the skill map",
    "selection": "Choice of rules",
    "dif": "Fairness test",
    "identification": "Check of a design",
    "generation": "Simulated answers",
    "simulation": "Sample plan",
    "screening": "Screening of topics",
    "blueprint": "Blueprint",
    "forms": "Test forms",
    "prediction": "Prediction",
    "calibration": "Calibration",
    "discovery": "Suggested skill map",
}

STATUSES: dict[str, tuple[Tone, str]] = {
    "queued": ("neutral", "Waiting"),
    "running": ("caution", "Working"),
    "succeeded": ("good", "Ready"),
    "failed": ("bad", "Failed"),
    "cancelled": ("neutral", "Cancelled"),
}

STAGES = {
    "fitting": "Learning how the questions behave",
    "averaging": "Allowing for what the answers leave open",
    "classifying": "Working out each student's skills",
    "checking": "Checking the request",
    "validating": "Checking each question's skills",
    "testing": "Comparing the groups",
    "search": "Searching for the best mix of questions",
    "parts": "Working through the steps",
}

VERDICTS: dict[str, tuple[Tone, str]] = {
    "trusted": ("good", "These results can be trusted."),
    "guide": ("caution", "Use these results to guide teaching, but not to decide alone."),
    "uncertain": ("bad", "Some of these results are too uncertain to act on."),
    "unreliable": ("bad", "Do not rely on these results yet."),
    "not_assessed": ("neutral", "How far these results can be trusted has not been checked."),
}

STANDINGS = {
    "mastered": "At least 4 chances in 5 that the student has the skill.",
    "unsure": "The answers leave it open. A few more questions would help.",
    "not_yet": "At least 4 chances in 5 that the student lacks it.",
    "cannot_tell": "The student answered nothing that could show it.",
}

CALIBRATIONS: dict[str, tuple[Tone, str]] = {
    "live": ("good", "In use"),
    "held": ("caution", "Held back"),
    "retired": ("neutral", "Used earlier"),
}

MODELS = {
    "lcdm": "Let the answers show how skills combine (LCDM)",
    "dina": "A question needs all of its skills (DINA)",
    "dino": "Any one of its skills is enough (DINO)",
    "llm": "Each skill helps by its own amount (additive)",
}

LAYOUTS = {
    "wide": "a table with a row for each student",
    "long": "a list with a row for each answer",
    "items_in_rows": "a table with a row for each question",
}
"""Any other layout is named after the platform that exports it."""

STALE_FORM = "That form was out of date, or came from another site, so nothing was changed. Reload it and try again."


class Notice(NamedTuple):
    title: str
    advice: str = ""
    """If there is none, the problem's own words are shown."""


_PROBLEMS = {
    "not-found": Notice("There is nothing here", "It may have been deleted or have expired, or the link may be wrong."),
    "forbidden": Notice("That is not allowed"),
    "body-too-large": Notice("That is too large to send", "Compress the file as a zip, and send that."),
    "too-many-requests": Notice("The service is busy", "Wait a moment, and try again."),
    "queue-full": Notice("Too much is waiting", "Let some of your earlier work finish, or cancel it, and try again."),
    "unavailable": Notice("The service is not answering", "Nothing is lost. Try again in a minute."),
    "internal-error": Notice("Something went wrong", "The fault is ours. Tell whoever runs this service."),
}

_TERMS = {
    "q-matrix": "skill map",
    "q-vector of zeros": "row with no skill",
    "q-vector": "set of skills",
    "an attribute": "a skill",
    "attribute": "skill",
    "attributes": "skills",
    "an item": "a question",
    "item": "question",
    "items": "questions",
    "person": "student",
    "persons": "students",
    "responses": "answers",
    "occasion": "sitting",
    "occasions": "sittings",
    "an occasion": "a sitting",
    "call": "result",
    "calls": "results",
    "a single trait": "one general ability",
    "correlations": "links with each other",
    "did not converge": "did not settle",
    "the model is not identified, so other estimates": "this test leaves room for other results that",
    "the model does not describe the answers": "the skill map does not explain the answers",
    "the model fits only roughly": "the skill map explains the answers only roughly",
    "the model misses much of what a single trait misses": "much in the answers is left unexplained",
    "better than the model does": "better than the skill map does",
    "the q-matrix or the rule": "the skill map",
    "accurate, the model fits, and": "accurate, and",
    "misfit could go unseen": "a fault in the skill map could go unseen",
    "approximate inference does not test the model's fit": "with so many skills, the test cannot be checked",
    "these are distinct": "these skills are distinct",
    "no id column was found": "no column of names was found",
    "the items' new parameters": "it",
    "mis-keyed": "marked by a wrong key",
    "dataset": "file",
    "drifted": "changed",
    "promote this calibration": "put this calibration in use",
    "promoted": "put in use",
}
_QUOTED = r"""(?<!\w)'(?:[^'\\]|\\.)*'(?!\w)|"[^"]*\""""
_SENTENCE = re.compile(rf"(?:{_QUOTED}|`[^`]*`|.)+?(?:[.?](?= |$)|$) ?", re.DOTALL)
_SETTING = re.compile(r"`read\.(\w+)`")
_FOR_PROGRAMS = re.compile(r"`|\b(read|gates|estimation|model)\.[a-z]|/v1/|COGDX_\w+ ")
_ASIDE = re.compile(r" \(COGDX_\w+\)| for [\d,]+ parameters(?=,)")


def kind(name: str) -> str:
    return _KINDS.get(name) or heading(name)


def model_names(result: ComparisonResult) -> dict[str, str]:
    """By id, the best first. Models that differ by more than their rules keep the report's own names."""
    plain_names = MODELS if len({each.model.rule for each in result.models}) == len(result.models) else {}
    return {each.id: plain_names.get(each.model.rule, each.name) for each in result.ranked if each.id}


def of_problem(type: str) -> Notice:
    return _PROBLEMS.get(type, Notice("That could not be done"))


def settings_named(message: str) -> list[str]:
    """The settings of the reader that a message offers as remedies."""
    return list(dict.fromkeys(_SETTING.findall(message)))


def plain(message: str, names: Iterable[str] = ()) -> str:
    """A message of the core in a teacher's terms. The user's own `names`, and whatever is quoted, stay as they are.

    Advice on settings is left out, since the page has controls for them.
    """
    first, *others = _SENTENCE.findall(message) or [""]
    text = first + "".join(each for each in others if not _FOR_PROGRAMS.search(each))
    text = _ASIDE.sub("", _SETTING.sub("that setting", text)).strip()
    own = sorted((name for name in names if name and name in text), key=len, reverse=True)
    kept = "|".join([_QUOTED, "`[^`]*`", *(rf"(?<!\w){re.escape(name)}(?!\w)" for name in own)])
    terms = "|".join(sorted(_TERMS, key=len, reverse=True))
    text = re.sub(rf"{kept}|\b(?P<term>(?i:{terms}))\b", _translated, text)
    return re.sub(r"^that setting", "That setting", text)


def _translated(match: re.Match[str]) -> str:
    if not (term := match["term"]):
        return f'"{match[0][1:-1]}"' if match[0].startswith("`") else match[0]
    word = _TERMS[term.lower()]
    begins_sentence = match.start() == 0 or match.string[: match.start()].endswith(". ")
    return word.capitalize() if begins_sentence else word
