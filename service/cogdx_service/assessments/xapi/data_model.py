"""The data model of xAPI 1.0.3 (its Part Two), by which statements are checked.

As it requires, an unknown property, a null outside an extension, and a value of the wrong type or form are refused.
"""

from typing import Annotated, Any, Literal, dataclass_transform

import msgspec
from msgspec import UNSET, Meta, UnsetType

from cogdx.common.errors import InputError

VERSION = "1.0.3"
VERSIONS = r"^1\.0(\.[0-9]+(-[0-9A-Za-z-]+)?)?$"
UUID = r"^[0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}$"
VOIDED = "http://adlnet.gov/expapi/verbs/voided"

_AMOUNT = r"[0-9]+([.,][0-9]+)?"
_DURATION = "^P({0}W|(?=.)({0}Y)?({0}M)?({0}D)?(T(?=.)({0}H)?({0}M)?({0}S)?)?)$".format(_AMOUNT)  # noqa: UP032

Uuid = Annotated[str, Meta(pattern=UUID, max_length=36)]
Iri = Annotated[str, Meta(pattern=r"^[A-Za-z][A-Za-z0-9+.-]*:\S+$")]
Language = Annotated[str, Meta(pattern=r"^[A-Za-z]{1,8}(-[A-Za-z0-9]{1,8})*$")]
Timestamp = Annotated[str, Meta(pattern=r"^[0-9]{4}-?[0-9]{2}-?[0-9]{2}[Tt][0-9]{2}")]
Texts = dict[Language, str]
Extensions = dict[Iri, Any]


@dataclass_transform(frozen_default=True, field_specifiers=(msgspec.field,))
class _Object(msgspec.Struct, forbid_unknown_fields=True, rename="camel", frozen=True):
    """A `ValueError` in `__post_init__` is reported with the object's place, as a wrong type is."""


def _require(holds: object, fault: str) -> None:
    if not holds:
        raise ValueError(fault)


class Account(_Object):
    home_page: Iri
    name: str


class Actor(_Object):
    """An Agent or a Group."""

    object_type: Literal["Agent", "Group"] = "Agent"
    name: str = ""
    mbox: Annotated[str, Meta(pattern=r"^mailto:[^@\s]+@[^@\s]+$")] = ""
    mbox_sha1sum: Annotated[str, Meta(pattern="^[0-9a-fA-F]{40}$")] = msgspec.field(default="", name="mbox_sha1sum")
    openid: Iri = ""
    account: Account | UnsetType = UNSET
    member: "list[Actor] | UnsetType" = UNSET

    def __post_init__(self) -> None:
        identifiers = sum(map(bool, (self.mbox, self.mbox_sha1sum, self.openid, self.account)))
        is_anonymous = self.object_type == "Group" and self.member and not identifiers
        _require(identifiers == 1 or is_anonymous, "Give exactly one of mbox, mbox_sha1sum, openid and account")
        _require(self.object_type == "Group" or self.member is UNSET, "Only a Group has a `member`")
        _require(all(each.object_type == "Agent" for each in self.member or ()), "A Group's members must be Agents")


class Verb(_Object):
    id: Iri
    display: Texts = {}


class Component(_Object):
    id: str
    description: Texts = {}


class Definition(_Object):
    name: Texts = {}
    description: Texts = {}
    type: Iri = ""
    more_info: Iri = ""
    interaction_type: (
        Literal["true-false", "choice", "fill-in", "long-fill-in", "matching"]
        | Literal["performance", "sequencing", "likert", "numeric", "other"]
        | UnsetType
    ) = UNSET
    correct_responses_pattern: list[str] = []
    choices: list[Component] = []
    scale: list[Component] = []
    source: list[Component] = []
    target: list[Component] = []
    steps: list[Component] = []
    extensions: Extensions = {}

    def __post_init__(self) -> None:
        lists = self.choices, self.scale, self.source, self.target, self.steps
        is_interaction = self.correct_responses_pattern or any(lists)
        _require(self.interaction_type or not is_interaction, "An interaction needs an interactionType")
        _require(all(len({each.id for each in one}) == len(one) for one in lists), "Components need distinct ids")


class Activity(_Object):
    id: Iri
    object_type: Literal["Activity"] = "Activity"
    definition: Definition = Definition()


class StatementRef(_Object):
    object_type: Literal["StatementRef"]
    id: Uuid


class Score(_Object):
    scaled: Annotated[float, Meta(ge=-1, le=1)] | UnsetType = UNSET
    raw: float | UnsetType = UNSET
    min: float | UnsetType = UNSET
    max: float | UnsetType = UNSET

    def __post_init__(self) -> None:
        given = [value for value in (self.min, self.raw, self.max) if value is not UNSET]
        is_empty = self.min is not UNSET and self.min == self.max
        _require(given == sorted(given) and not is_empty, "`min` must be under `max`, and `raw` between them")


class Result(_Object):
    score: Score = Score()
    success: bool | UnsetType = UNSET
    completion: bool = False
    response: str | UnsetType = UNSET
    duration: Annotated[str, Meta(pattern=_DURATION)] = ""
    extensions: Extensions = {}


class Context(_Object):
    registration: Uuid = ""
    instructor: Actor | UnsetType = UNSET
    team: Actor | UnsetType = UNSET
    context_activities: dict[Literal["parent", "grouping", "category", "other"], Activity | list[Activity]] = {}
    revision: str = ""
    platform: str = ""
    language: Language = ""
    statement: StatementRef | UnsetType = UNSET
    extensions: Extensions = {}

    def __post_init__(self) -> None:
        _require(self.team is UNSET or self.team.object_type == "Group", "A team must be a Group")


class Attachment(_Object):
    usage_type: Iri
    display: Texts
    content_type: str
    length: int
    sha2: str
    description: Texts = {}
    file_url: Iri = ""


class _Statement(_Object):
    actor: Actor
    verb: Verb
    object: Any
    """An `Activity`, an `Actor`, a `StatementRef` or a `SubStatement`."""
    result: Result = Result()
    context: Context = Context()
    timestamp: Timestamp = ""
    attachments: list[Attachment] = []

    def __post_init__(self) -> None:
        # The type is optional on an Activity, which a tagged union does not allow for.
        kind = self.object.get("objectType", "Activity") if isinstance(self.object, dict) else "Activity"
        _require(isinstance(kind, str) and kind in _OBJECTS, f"An objectType is one of {', '.join(_OBJECTS)}")
        try:
            msgspec.structs.force_setattr(self, "object", msgspec.convert(self.object, _OBJECTS[kind]))
        except msgspec.ValidationError as error:
            raise ValueError(f"In the object: {str(error).replace('`$', '`object')}") from None
        is_about_activity = self.context.revision or self.context.platform
        _require(kind == "Activity" or not is_about_activity, "A revision or platform needs an Activity as the object")


class SubStatement(_Statement, kw_only=True):
    object_type: Literal["SubStatement"]

    def __post_init__(self) -> None:
        super().__post_init__()
        _require(not isinstance(self.object, SubStatement), "A SubStatement cannot hold another")


class Statement(_Statement):
    id: Uuid = ""
    stored: Timestamp = ""
    authority: Actor | UnsetType = UNSET
    version: Annotated[str, Meta(pattern=VERSIONS)] = ""

    def __post_init__(self) -> None:
        super().__post_init__()
        is_reference = isinstance(self.object, StatementRef)
        _require(self.verb.id != VOIDED or is_reference, "The object of a voiding statement must be a StatementRef")


_OBJECTS: dict[str, type[_Object]] = {
    "Activity": Activity,
    "Agent": Actor,
    "Group": Actor,
    "StatementRef": StatementRef,
    "SubStatement": SubStatement,
}


def checked(sent: list[Any]) -> list[Statement]:
    try:
        return msgspec.convert(sent, list[Statement])
    except msgspec.ValidationError as error:
        fault = str(error).replace("`$", "`statements")
        raise InputError(f"A statement is not valid in xAPI {VERSION}. {fault}. Correct it.", "statements") from None
