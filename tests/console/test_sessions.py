"""Who may see and change what."""

import base64
import re
import zlib

import pytest

from cogdx_service.console.app import create_console
from tests.console.visitors import Visitor, class_of, text_of
from tests.service.conftest import configure  # noqa: F401
from tests.service.server import Server, problem, until

CLASS = class_of([f"Private {n}" for n in range(50)])


def is_signed_in(visitor):
    return visitor.get("/work", allow_redirects=False).status_code == 200


def test_the_cookie_holds_no_key_and_dies_with_signing_out(with_keys):
    key = with_keys.new_key("north")
    visitor = Visitor(with_keys, key)
    (cookie,) = visitor.session.cookies
    packed = base64.urlsafe_b64decode(cookie.value.lstrip(".").partition(".")[0] + "==")
    contents = (zlib.decompress(packed) if cookie.value[0] == "." else packed).decode()
    assert "csrf_token" in contents
    assert not [part for part in key.split("_")[1:] if part in contents]
    assert cookie.has_nonstandard_attr("HttpOnly") and cookie.get_nonstandard_attr("SameSite") == "Lax"

    copy = Visitor(with_keys)
    copy.session.cookies.update(visitor.session.cookies)
    assert is_signed_in(copy)
    visitor.send("/sign-out")
    assert not is_signed_in(copy)


def test_the_cookie_is_secure_behind_tls(with_keys):
    visitor = Visitor(with_keys)
    form = {"csrf_token": visitor.token(), "key": with_keys.new_key("north")}
    reply = visitor.post("/sign-in", data=form, headers={"Origin": "https://school.example"}, allow_redirects=False)
    assert "; Secure" in reply.headers["Set-Cookie"]


def test_a_session_outlives_a_restart_but_not_its_key_or_its_week(tmp_path):
    with Server(tmp_path / "home", only=["api"]) as server:
        revoked, kept = server.new_keys("north", "north")
        first, second = Visitor(server, revoked), Visitor(server, kept)
        server.stop()
        server.start()
        assert is_signed_in(first)
        server.sql("UPDATE api_keys SET revoked_at = 1 WHERE id = :id", id=revoked.split("_")[1])
        until(lambda: not is_signed_in(first), 5)
        assert is_signed_in(second)
        server.sql("UPDATE sign_ins SET expires_at = 1")
        assert not is_signed_in(second)


def test_only_a_full_key_signs_in_and_a_session_is_no_key_to_the_api(with_keys):
    visitor = Visitor(with_keys)
    assert "not known" in text_of(visitor.send("/sign-in", key="cogdx_wrong"))
    assert "for a program" in text_of(visitor.send("/sign-in", key=with_keys.new_key("north", "score")))
    assert not is_signed_in(visitor)
    problem(Visitor(with_keys, with_keys.new_key("north")).get("/v1/jobs"), 401, "unauthorized")


def test_signing_in_leads_to_no_other_site(with_keys):
    visitor = Visitor(with_keys, with_keys.new_key("north"))
    for wanted in ("//school.example", "/\\school.example", "/\t/school.example", "https://school.example"):
        assert visitor.get("/sign-in", params={"next": wanted}, allow_redirects=False).headers["Location"] == "/"


def test_no_page_shows_or_changes_another_tenants_work_or_obeys_another_site(with_keys):
    owner, other = (Visitor(with_keys, key) for key in with_keys.new_keys("east", "west"))
    ids = {"work": owner.diagnose(CLASS, name="Private quiz"), "uploads": owner.upload(CLASS)}
    assert owner.send(f"/assessments/{ids['work'][-32:]}/new", name="Private", attempt="1", held_on="2025-01-01").ok
    places = {
        "/work/<id:id>": ids["work"],
        "/uploads/<id:id>": ids["uploads"],
        "<id:fit>": ids["work"][-32:],
        "/assessments/<name>": "/assessments/Private",
    }
    routes = [
        (method, re.sub("|".join([*places, "<[^>]+>"]), lambda match: places.get(match[0], "1"), rule.rule))
        for rule in create_console().url_map.iter_rules()
        for method in rule.methods & {"GET", "POST"}
        if rule.arguments and rule.endpoint != "static"
    ]
    assert len(routes) > 40
    stranger = Visitor(with_keys)
    for method, path in routes:
        assert stranger.request(method, path, allow_redirects=False).headers["Location"].startswith("/sign-in"), path
        reply = other.get(path) if method == "GET" else other.send(path, name="Mine")
        assert reply.status_code == 404 and "Private " not in reply.text, path
        if method == "POST":
            assert owner.post(path, data={"name": "Forged"}).status_code == 403, path
            assert owner.post(path, data={"name": "Forged", "csrf_token": other.token()}).status_code == 403, path
    for path in ("/", "/work", "/plan/sample", "/assessments"):
        assert "Private" in owner.get(path).text and "Private" not in other.get(path).text
    assert len(owner.students(ids["work"])) == len(owner.students("/assessments/Private")) == 50
    assert owner.get(ids["uploads"]).ok


@pytest.mark.parametrize("header", [{"Host": "school.example"}, {"Origin": "http://school.example"}])
def test_without_keys_only_this_machines_own_pages_are_answered(keyless, header):
    visitor = Visitor(keyless)
    assert visitor.get("/work", headers=header).status_code == 403
    assert visitor.post("/example", data={"csrf_token": visitor.token()}, headers=header).status_code == 403


def test_a_program_at_a_wrong_address_still_gets_a_problem(keyless):
    problem(keyless.post("/fits", json={}), 404, "not-found")


def test_a_database_that_is_away_gets_a_page_that_says_so(configure, tmp_path):  # noqa: F811
    # A database that was never migrated refuses every query.
    configure(home=tmp_path)
    reply = create_console().test_client().get("/", headers={"Accept": "text/html"})
    assert reply.status_code == 503 and "Nothing is lost" in reply.text
