"""The requests that /docs/ prefills from the OpenAPI document."""

from typing import NamedTuple


class Example(NamedTuple):
    method: str
    path: str
    values: dict
    """The parameters of the path. One that the page leaves for its reader to fill in is ''."""
    query: dict
    headers: dict
    body: object


def examples(document):
    """In the order of the page, which lists each tag's operations together."""
    for tag in document["tags"]:
        for path, operations in document["paths"].items():
            for method, operation in operations.items():
                if method != "parameters" and tag["name"] in operation["tags"]:
                    filled = {"path": {}, "query": {}, "header": {}}
                    for each in operations.get("parameters", []) + operation.get("parameters", []):
                        if each.get("required") or "example" in each:
                            filled[each["in"]][each["name"]] = each.get("example", "")
                    content = operation.get("requestBody", {}).get("content", {}).get("application/json")
                    yield Example(method.upper(), path, *filled.values(), content and content["example"])
