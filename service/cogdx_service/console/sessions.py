"""Who is using the console. A session stands for the key that it was begun with, and can do no more than that key."""

from contextlib import suppress

from flask import Flask, Request, current_app, g, redirect, request, session, url_for
from flask.sessions import SecureCookieSession, SecureCookieSessionInterface
from werkzeug import Response

from cogdx_service.common.problems import DATABASE_AWAY
from cogdx_service.http import access
from cogdx_service.store import database, sign_ins

PUBLIC_BODY_BYTES = 4096
"""The largest form that is read from somebody who has not signed in."""


class Cookies(SecureCookieSessionInterface):
    """Flask's signed cookies, with a secret that all the service's processes read from the database."""

    def open_session(self, app: Flask, request: Request) -> SecureCookieSession | None:
        database.acting_for.set("")
        # Flask could show no page for an error here. `admit` tries again, and that one it can.
        with suppress(*DATABASE_AWAY):
            _load_secret(app)
        return super().open_session(app, request)

    def get_cookie_secure(self, app: Flask) -> bool:
        return session.get("over_https", False)


def _load_secret(app: Flask) -> None:
    app.secret_key = app.secret_key or sign_ins.secret()


def admit() -> Response | None:
    """Before every request, find its caller, or send them to sign in."""
    # With no endpoint, the answer is an error page, whoever asks.
    if request.endpoint in (None, "static", "report_style"):
        return None
    _load_secret(current_app)
    caller = g.caller = access.keyless_caller() or _signed_in()
    if not (scopes := access.scopes_of(current_app.view_functions[request.endpoint])):
        request.max_content_length = PUBLIC_BODY_BYTES
    elif caller:
        access.enter(caller, scopes)
    else:
        wanted = request.full_path.rstrip("?") if request.method == "GET" and request.path != "/" else None
        return redirect(url_for("signing_in.sign_in", next=wanted), 303)
    return None


def _signed_in() -> access.Caller | None:
    digest = sign_ins.key_digest(session["token"]) if "token" in session else None
    return access.key_holder(digest) if digest else None


def begin(key_digest: str) -> None:
    end()
    session["token"] = sign_ins.begin(key_digest)
    # The service speaks plain HTTP, so only the browser can say that a proxy gave it TLS.
    session["over_https"] = (request.origin or "").startswith("https://")


def end() -> None:
    if "token" in session:
        sign_ins.end(session["token"])
    session.clear()
