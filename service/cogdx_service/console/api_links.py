"""The API's links to reports, when they are followed in a browser. That cannot send a key, but can sign in."""

from urllib.parse import urlencode

from flask import Request


def page_for(request: Request) -> str | None:
    """The console's address for the report that a browser has asked the API for."""
    # Browsers send this header when they open a page, and programs do not.
    if "Upgrade-Insecure-Requests" not in request.headers or "Authorization" in request.headers:
        return None
    match request.endpoint, request.view_args:
        case "Results.get_report", {"id": id}:
            return f"/work/{id}/report"
        case "Profiles.get_person_report", {"id": id, "person": person}:
            return f"/work/{id}/student?{urlencode({'who': person})}"
    return None
