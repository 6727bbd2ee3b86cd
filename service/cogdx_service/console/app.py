"""The console's Flask application. It is separate, so that the API's has no cookies, forms or error pages."""

from datetime import UTC, date, datetime

from flask import Flask, Response, render_template, request
from flask_wtf.csrf import CSRFError, CSRFProtect
from markupsafe import Markup
from werkzeug.exceptions import MethodNotAllowed

from cogdx import reports
from cogdx.common import display
from cogdx.reports.blocks import Content
from cogdx_service.common.problems import Problem
from cogdx_service.console import sessions, wording
from cogdx_service.console.views import (
    analyses,
    assessments,
    calibrations,
    drafts,
    grids,
    home,
    planning,
    signing_in,
    students,
    work,
)
from cogdx_service.http import application, errors, replies
from cogdx_service.store import sign_ins

CONTENT_SECURITY_POLICY = (
    "default-src 'none'; script-src 'self'; connect-src 'self'; style-src 'self' 'unsafe-inline'; "
    "img-src 'self' data:; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
)


def create_console() -> Flask:
    app = Flask(__package__)
    application.set_up(app)
    app.config.update(
        MAX_FORM_PARTS=grids.MOST_CELLS + 1000,
        PERMANENT_SESSION_LIFETIME=sign_ins.LIFETIME,
        SESSION_COOKIE_NAME="cogdx_session",
        SESSION_COOKIE_SAMESITE="Lax",
        # A form lasts as long as its session.
        WTF_CSRF_TIME_LIMIT=None,
        # That compares the Referer with the Host, which a proxy may have rewritten.
        WTF_CSRF_SSL_STRICT=False,
    )
    app.session_interface = sessions.Cookies()
    # The session is checked first, since the check of a form's token parses the upload.
    app.before_request(sessions.admit)
    CSRFProtect(app)
    app.after_request(_protect)
    app.register_error_handler(Exception, _explain)

    app.jinja_env.trim_blocks = app.jinja_env.lstrip_blocks = True
    app.jinja_env.globals["wording"] = wording
    app.jinja_env.filters |= {"block": _block, "day": _day, "moment": _moment, "number": "{:,}".format}
    app.jinja_env.filters |= {"counted": display.count, "listing": display.listing, "percent": display.percent}

    app.add_url_rule("/static/report.css", view_func=report_style)
    for group in (home, signing_in, drafts, grids, work, analyses, planning, assessments, calibrations):
        app.register_blueprint(group.blueprint)
    app.register_blueprint(students.blueprint, url_prefix="/work/<id:id>")
    app.register_blueprint(students.blueprint, url_prefix="/assessments/<name>", name="pupils")
    return app


def report_style() -> Response:
    """The reports' own style, on which the console's is built."""
    return Response(reports.template("page.css").render(), mimetype="text/css")


def _protect(response: Response) -> Response:
    response.headers.setdefault("Content-Security-Policy", CONTENT_SECURITY_POLICY)
    # An address may name a student.
    response.headers["Referrer-Policy"] = "same-origin"
    return response


def _explain(error: Exception) -> Response:
    problem = errors.explain(error)
    if isinstance(error, CSRFError):
        problem = Problem("forbidden", wording.STALE_FORM)
    if "text/html" not in request.accept_mimetypes.values():
        return replies.problem(problem)
    title, advice = wording.of_problem("not-found" if isinstance(error, MethodNotAllowed) else problem.type)
    page = render_template("error.html", title=title, advice=advice or wording.plain(problem.detail))
    return Response(page, problem.status, problem.headers)


def _block(block: Content, level: int = 2) -> Markup:
    """A part of a report, written as the report itself writes it."""
    return Markup(reports.template("blocks.html").module.content(block, level) if block else "")  # type: ignore[attr-defined]


def _day(when: str | float) -> str:
    """A date such as 2026-03-02, or a time in seconds, as "2 March 2026"."""
    day = date.fromisoformat(when) if isinstance(when, str) else datetime.fromtimestamp(when)
    return f"{day.day} {day:%B %Y}"


def _moment(when: str | float) -> Markup:
    """A time in UTC, which console.js rewrites in the reader's own zone."""
    time = datetime.fromisoformat(when) if isinstance(when, str) else datetime.fromtimestamp(when, UTC)
    return Markup(f'<time datetime="{time:%Y-%m-%dT%H:%MZ}">{time.day} {time:%b %Y, %H:%M} UTC</time>')
