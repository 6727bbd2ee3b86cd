"""Schemas of the replies about scores, assessments and their calibrations."""

from marshmallow import Schema, fields

from cogdx.io.result_fields import by_name, flag, integer, many, number, text
from cogdx.io.schemas import about, choice
from cogdx_service.assessments.definition import DefinitionSchema
from cogdx_service.http.shapes import ProfileSchema, moment, next_page


def decimal(description: str) -> fields.Float:
    return number(description, null=False)


class NextItemSchema(Schema):
    item = text("Its name.")
    information = decimal("What its answer is expected to tell about the profile, in bits.")


class ScoredProfileSchema(ProfileSchema):
    next_items = fields.List(fields.Nested(NextItemSchema), metadata=about("If they were asked for: the best first."))


class _ReadSchema(Schema):
    warnings = many(fields.String(), "Such as columns or rows that were left out.")


class FitScoresSchema(_ReadSchema):
    profiles = many(ScoredProfileSchema, "In the order that they were sent.")
    calibration = text("The id of the fit or model that made them.")


class AssessmentScoresSchema(_ReadSchema):
    profiles = many(ScoredProfileSchema, "In the order that they were sent.")
    calibration = integer("The number of the calibration that made them.")


class AppendedSchema(_ReadSchema):
    persons = integer("How many were sent.")
    changed = integer("How many of their attempts gained or changed an answer.")
    profiles = many(ScoredProfileSchema, "From all of each attempt's answers so far.", null=True)
    calibration = integer("The number of the live calibration. Null before the first.", null=True)


class LastRunSchema(Schema):
    at = moment("When it reached this status.")
    job = text("Null for a scheduled run that was skipped.", null=True)
    status = choice(("queued", "skipped", "succeeded", "failed", "cancelled"), "`queued` until it ends.", required=True)
    detail = text("What came of it.", null=True)


class AssessmentSummarySchema(Schema):
    name = text("As in its address.")
    live = integer("The number of the live calibration.", null=True)
    created_at = moment("When it was first put.")
    next_run_at = moment("Null with no schedule.", allow_none=True)
    last_run = fields.Nested(LastRunSchema, required=True, allow_none=True)


class AssessmentSchema(AssessmentSummarySchema, Schema.from_dict(dict(DefinitionSchema().fields))):  # type: ignore[misc]
    attempts = integer("How many are stored.")


class AssessmentListSchema(Schema):
    assessments = many(AssessmentSummarySchema, "The newest first.")
    next = next_page()


class ReasonSchema(Schema):
    gate = choice(
        ("drift", "reclassified", "converged", "min_persons", "automatic", "superseded"), "Which.", required=True
    )
    detail = text("What was found.")
    item = text("The item that drifted.", null=True)


class ItemDriftSchema(Schema):
    name = text("The item's.")
    answered = integer("Its new answers.")
    statistic = decimal("G-squared.")
    df = integer("Its degrees of freedom.")
    p = decimal("For this item alone.")
    p_adjusted = decimal("With Holm's correction.")
    change = decimal("The probability that moved between scores, in `profile`.")
    attributes = many(fields.String(), "The item's own.")
    profile = text("Of its attributes: where it changed most.")
    before = many(fields.Float(), "Each score's share there, in the responses behind the live calibration.")
    after = many(fields.Float(), "And in the new responses.")
    significant = fields.Boolean(required=True)
    drifted = flag("Both significant and large.")


class IntakeSchema(Schema):
    name = text("The attribute's.")
    before = decimal("Its mastery rate in the live calibration.")
    after = decimal("And among those with new answers.")


class ReclassifiedSchema(Schema):
    persons = integer("The attempts of which any call changes.")
    of = integer("All the attempts of the run.")
    calls = decimal("The share of all calls that change.")
    attributes = by_name(fields.Float(), "That share, by attribute.")


class DriftSchema(Schema):
    persons = integer("The attempts with new answers.")
    drifted = many(fields.String(), "The items that drifted.")
    new_items = many(fields.String(), "Those that the live calibration lacks.")
    intake = many(IntakeSchema, "How strong the new persons are.")
    items = many(ItemDriftSchema, "Those with new answers, the most significant first.")
    reclassified = fields.Nested(ReclassifiedSchema, required=True)


class CalibrationSummarySchema(Schema):
    assessment = text("Its name.")
    calibration = integer("Its number, from 1.")
    id = text("It scores and exports like a fit's id.")
    status = choice(("live", "held", "retired"), "A held one was never live, and a retired one was.", required=True)
    live = fields.Boolean(required=True)
    created_at = moment("When its run ended.")
    promoted_at = moment("When it last went live.", allow_none=True)
    persons = integer("The attempts that it was made from. Null if it came from a fit or a model.", null=True)
    compared_with = integer("The calibration that was live at its run.", null=True)
    reasons = many(ReasonSchema, "Why it was held.")


class CalibrationSchema(CalibrationSummarySchema):
    drift = fields.Nested(DriftSchema, required=True, allow_none=True, metadata=about("Null if none was live."))
    estimation = fields.Dict(metadata=about("As in a fit's result."))
    fit = fields.Dict(metadata=about("The deviance, and the number of parameters."))
    attributes = many(fields.Dict(), "As in a fit's result.")
    profiles = by_name(fields.Float(), "Their weights.")
    items = many(fields.Dict(), "As in a fit's result, without its statistics.")
    warnings = many(fields.String(), "Such as items that were left out.")


class CalibrationListSchema(Schema):
    calibrations = many(CalibrationSummarySchema, "The newest first.")
    next = next_page()
