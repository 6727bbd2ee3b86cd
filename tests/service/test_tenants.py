"""One tenant cannot read, change or refer to another's things.

The routes come from the app and the references from the requests' schemas, so a new one is walked too. If the owner's
own request to a route does not succeed, the route is not covered, and the test fails until THINGS or BODIES says how.
"""

import copy
import json
import re
from types import SimpleNamespace

import pytest
from marshmallow import fields

from cogdx.io.model_schemas import FitReference
from cogdx.io.reading import QMatrixField, ResponsesField
from cogdx.jobs import kinds
from cogdx_service.app import create_app
from tests.service.server import Server, problem

FIT = kinds.KINDS["fit"].example
APP = create_app()
ROUTES = sorted(
    (
        (method, re.sub(r"<(?:[^>]*:)?(\w+)>", r"{\1}", rule.rule))
        for rule in APP.url_map.iter_rules()
        for method in rule.methods - {"HEAD", "OPTIONS"}
    ),
    # The owner deletes last, and from the inside out.
    key=lambda route: (route[0] == "DELETE", -len(route[1]), route),
)
PUBLIC = {"/docs/", "/docs/{path}", "/openapi.json", "/livez", "/healthz"}
SCORING = {("POST", "/v1/fits/{id}/scores"), ("POST", "/v1/assessments/{name}/scores")}
APPENDING = {
    ("POST", "/v1/assessments/{name}/responses"),
    ("POST", "/v1/assessments/{name}/statements"),
    ("PUT", "/v1/assessments/{name}/statements"),
}
THINGS = {
    r"/v1/jobs/\{id\}/(files|responses|dataset)": {"id": "generated", "name": "file"},
    r"/v1/jobs/\{id\}/predictions": {"id": "predicted"},
    r"/v1/(jobs|fits)/": {"id": "fit", "name": "table", "person": "person"},
    r"/v1/datasets/": {"id": "dataset"},
    r"/v1/models/": {"id": "model"},
    r"/v1/webhooks/": {"id": "webhook"},
    r"/v1/assessments/": {
        "name": "assessment",
        "id": "exclusion",
        "number": "calibration",
        "person": "person",
        "group": "group",
    },
    r"/v1/persons/": {"person": "person"},
}
"""Which of the owner's things go in a path."""
BODIES = {("PUT", "/v1/assessments/{name}"): {"q_matrix": FIT["q_matrix"]}}
"""In place of the document's example."""
OWN_NAMES = {("PUT", "/v1/assessments/{name}"), ("DELETE", "/v1/persons/{person}")}
"""These take a name that each tenant may use for itself, so they succeed, and must touch nothing of the owner's."""


def make_things(client, receiver):
    def made(path, body):
        reply = client.post(path, json=body)
        assert reply.ok, reply.text
        return reply.json().get("id")

    things = {"file": "q.csv", "table": "fit", "person": "p1", "assessment": "secret-quiz", "calibration": "1"}
    things["webhook"] = made("/v1/webhooks", {"url": receiver})
    things["fit"] = client.run("fits", json=FIT)["id"]
    things["generated"] = client.run((kind := kinds.KINDS["generate"]).route, json=kind.example)["id"]
    things["predicted"] = client.run("predictions", json=kinds.KINDS["predict"].example)["id"]
    things["dataset"] = made("/v1/datasets", {"responses": FIT["responses"]})
    things["model"] = made("/v1/models", client.get(f"/v1/fits/{things['fit']}/model").json())
    address = f"/v1/assessments/{things['assessment']}"
    assert client.put(address, json={"q_matrix": FIT["q_matrix"]}).ok
    made(f"{address}/responses", {"responses": FIT["responses"]})
    assert client.put(f"{address}/live", json={"fit": things["fit"]}).ok
    things["group"] = "secret-class"
    assert client.put(f"{address}/groups/{things['group']}", json={"persons": [things["person"]]}).ok
    things["exclusion"] = made(f"{address}/exclusions", {"item": "i1", "to": "2001-01-01"})
    return things


@pytest.fixture(scope="module")
def world(tmp_path_factory):
    # With no scheduler, no webhook is sent.
    home = tmp_path_factory.mktemp("tenants")
    with Server(home, only=["api", "workers"], webhook_networks="127.0.0.0/8") as server:
        holders = {"owner": ("north", "full"), "other": ("south", "full"), "scorer": ("north", "score")}
        holders |= {"appender": ("north", "append"), "scraper": ("north", "metrics")}
        clients = {name: server.client(server.new_key(*key)) for name, key in holders.items()}
        yield SimpleNamespace(server=server, paths=server.get("/openapi.json").json()["paths"], **clients)


def path_of(route, things):
    if "{" not in route[1]:
        return route[1]
    names = next((names for pattern, names in THINGS.items() if re.match(pattern, route[1])), None)
    assert names, f"Say in THINGS what goes in {route}"
    return route[1].format(**{place: things[thing] for place, thing in names.items()})


def body_of(world, route):
    content = world.paths[route[1]][route[0].lower()].get("requestBody", {}).get("content", {})
    return BODIES.get(route) or content.get("application/json", {}).get("example")


def required(world, route, place):
    """The document's examples of what a route must have in its "header" or its "query"."""
    parameters = world.paths[route[1]][route[0].lower()].get("parameters", ())
    return {each["name"]: each.get("example") for each in parameters if each.get("required") and each["in"] == place}


def call(world, client, route, things):
    headers, query = required(world, route, "header"), required(world, route, "query")
    return client.request(route[0], path_of(route, things), json=body_of(world, route), headers=headers, params=query)


def test_one_tenant_cannot_read_or_change_anothers_things(world):
    things = make_things(world.owner, world.server.url)
    private = [value for value in things.values() if len(value) > 10]
    reads = [route for route in ROUTES if route[0] == "GET" and route[1].startswith("/v1/")]
    before = [call(world, world.owner, route, things).text for route in reads]

    for route in ROUTES:
        if route in reads and "{" not in route[1]:
            listed = call(world, world.other, route, things)
            assert listed.ok, route
            assert not [value for value in private if value in listed.text], route
    addressed = [route for route in ROUTES if "{" in route[1] and route[1] not in PUBLIC]
    for route in addressed:
        if route not in OWN_NAMES:
            assert call(world, world.other, route, things).status_code == 404, route
    for route in OWN_NAMES:
        assert call(world, world.other, route, things).ok, route
    assert world.other.get(f"/v1/assessments/{things['assessment']}").json()["attempts"] == 0
    assert world.other.delete(f"/v1/assessments/{things['assessment']}").ok
    assert [call(world, world.owner, route, things).text for route in reads] == before

    for route in addressed:
        assert (reply := call(world, world.owner, route, things)).ok, (route, reply.text)


def references(schema, inputs=()):
    """Each place where a request may name a stored thing, and which sort of thing."""
    for name, field in schema.fields.items():
        name = field.data_key or name
        if isinstance(field, FitReference):
            yield (name,), "fit"
        elif isinstance(field, ResponsesField | QMatrixField) or name in inputs:
            yield (name,), "dataset"
        elif isinstance(field, fields.Nested):
            yield from (((name, *place), sort) for place, sort in references(field.schema))


def with_value(body, place, value):
    body = inner = copy.deepcopy(body)
    for name in place[:-1]:
        inner = inner.setdefault(name, {})
    inner[place[-1]] = value
    return body


def test_one_tenant_cannot_refer_to_anothers_things(world):
    things = make_things(world.owner, world.server.url)
    own = make_things(world.other, world.server.url)
    schemas = {name: schema for (schema, *_), name in APP.extensions["api"].ma_plugin.converter.refs.items()}
    inputs = {f"/v1/{kind.route}": kind.inputs for kind in kinds.by_name().values()}
    refused = set()
    for method, path in ROUTES:
        content = world.paths.get(path, {}).get(method.lower(), {}).get("requestBody", {}).get("content")
        # xAPI fixes the form of a statement, which has no place for a reference.
        if not content or path.endswith("/statements"):
            continue
        schema = schemas[content["application/json"]["schema"]["$ref"].rpartition("/")[2]]()
        for place, sort in references(schema, inputs.get(path, ())):
            base = {} if path.endswith("/live") else body_of(world, (method, path))
            replies = []
            for id in (things[sort], "0" * 32):
                body = with_value(base, place, {"dataset": id} if sort == "dataset" else id)
                reply = world.other.request(method, path_of((method, path), own), json=body)
                replies.append((reply.status_code, reply.text.replace(id, "")))
            # Another's id is treated just as one that never existed.
            assert replies[0] == replies[1], (path, place)
            assert replies[0][0] == 422, (path, place)
            if "There is no" in replies[0][1]:
                refused.add((path, ".".join(place)))
    assert refused >= {("/v1/fits", "responses"), ("/v1/fits", "q_matrix"), ("/v1/fits", "estimation.start")}
    assert refused >= {("/v1/assessments/{name}/live", "fit"), ("/v1/assessments/{name}/responses", "responses")}


def test_an_idempotency_key_is_the_tenants_own(world):
    options = {"json": FIT, "headers": {"Idempotency-Key": "same"}}
    assert world.owner.submit("fits", **options) != world.other.submit("fits", **options)


def test_every_route_needs_a_key_of_the_right_scope(world):
    things = make_things(world.owner, world.server.url)
    scopes = (world.scorer, SCORING), (world.appender, SCORING | APPENDING), (world.scraper, {("GET", "/metrics")})
    for route in (route for route in ROUTES if route[1] not in PUBLIC):
        problem(call(world, world.server, route, things), 401, "unauthorized")
        for client, allowed in scopes:
            status = call(world, client, route, things).status_code
            assert status in ((200, 204) if route in allowed else (403,)), route
    problem(world.owner.get("/metrics"), 403, "forbidden")
    for route in SCORING:
        stored = json.dumps({"responses": {"dataset": things["dataset"]}})
        problem(world.scorer.post(path_of(route, things), data=stored), 403, "forbidden")
    for route in (*SCORING, ("POST", "/v1/assessments/{name}/responses")):
        problem(world.appender.post(path_of(route, things), data=stored), 403, "forbidden")
