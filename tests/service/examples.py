"""The requests that /docs/ prefills from the OpenAPI document."""

from typing import NamedTuple


class Example(NamedTuple):
    method: str
    path: str
    values: dict
    """The parameters of the path. One that the page leaves for its reader to fill in is ''."""
    headers: dict
    body: object


def examples(document):
    """In the order of the page, which lists each tag's operations together."""
    for tag in document["tags"]:
        for path, operations in document["paths"].items():
            for method, operation in operations.items():
                if method != "parameters" and tag["name"] in operation["tags"]:
                    parameters = operations.get("parameters", []) + operation.get("parameters", [])
                    values = {each["name"]: each.get("example", "") for each in parameters if each["in"] == "path"}
                    headers = {each["name"]: each["example"] for each in parameters if each["name"] == "Prefer"}
                    content = operation.get("requestBody", {}).get("content", {}).get("application/json")
                    yield Example(method.upper(), path, values, headers, content and content["example"])
