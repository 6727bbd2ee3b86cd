"""`cogdx check`: how a file is read, before any fit."""

import click
from marshmallow import fields

from cogdx.common.types import Json
from cogdx.io import reading, request_fields
from cogdx.jobs.in_process import LocalSources
from cogdx_service.cli.printing import print_facts, print_table
from cogdx_service.cli.request import RequestCommand
from cogdx_service.cli.terminal import as_json, print_warnings


class CheckRequest(request_fields.Strict):
    responses = reading.ResponsesField(required=True)
    q_matrix = reading.QMatrixField()
    read = fields.Nested(reading.ReadSchema)


class Check(RequestCommand):
    def run(self, request: Json, options: Json) -> None:
        # A fit's spec serves here too, so its other fields are passed over.
        given = {name: request[name] for name in CheckRequest().fields if name in request}
        checked = request_fields.load(CheckRequest, reading.with_key(given, LocalSources()))
        preview = reading.preview(checked["responses"], checked.get("q_matrix"), checked.get("read"), LocalSources())
        found = preview.to_dict()
        if options["json"]:
            click.echo(as_json(found), nl=False)
            return
        facts = {name: value for name, value in found.items() if value and name not in ("columns", "items", "warnings")}
        if "delimiter" in facts:
            facts["delimiter"] = repr(facts["delimiter"])
        print_facts("File", facts)
        if found["items"]:
            print_table("Items", [_item(item) for item in found["items"]])
        else:
            print_table("Columns", found["columns"])
        print_warnings(found)


def _item(item: Json) -> Json:
    counts = {f"scored {score}": persons for score, persons in enumerate(item["counts"])}
    return {"name": item["name"], "top_score": item["top_score"], "missing": item["missing"], **counts}


COMMAND = Check(
    "check",
    "Show how a file is read, before any fit.\n\nWith a Q-matrix, show what a fit would use, or why it would refuse.",
    CheckRequest,
    ("responses", "q_matrix"),
    [click.Option(["--json"], is_flag=True, help="Print it as JSON.")],
)
