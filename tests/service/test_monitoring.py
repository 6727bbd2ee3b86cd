"""What an operator is told: metrics, the events of calibrations, and a query that means nothing."""

from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor

import pytest
from prometheus_client.parser import text_string_to_metric_families

from tests.service.platforms import Assessment, Receiver, ok
from tests.service.server import problem, until


def metrics(server):
    families = text_string_to_metric_families(server.get("/metrics").text)
    return {(each.name, *sorted(each.labels.values())): each.value for family in families for each in family.samples}


def test_requests_are_counted_across_processes_and_restarts(start):
    server = start(only=["api"], api_processes=2)
    with server.sibling(server.home, ["api"]) as other:
        with ThreadPoolExecutor(8) as pool:
            list(pool.map(lambda each: each.client().get("/v1/jobs"), [server, other] * 30))
        for name in ("ann", "bob"):
            other.get(f"/v1/assessments/{name}")
            other.request(name.upper(), f"/{name}")
        other.stop()
    until(lambda: metrics(server).get(("cogdx_requests_total", "/v1/jobs", "200", "GET")) == 60, every=0.5)
    value = metrics(server)
    assert value["cogdx_requests_total", "/v1/assessments/<name>", "404", "GET"] == 2
    assert value["cogdx_request_seconds_bucket", "/v1/jobs", "60", "GET"] == 60
    logged = [line["seconds"] for line in server.log() + other.log() if line.get("route") == "/v1/jobs"]
    assert value["cogdx_request_seconds_sum", "/v1/jobs", "GET"] == pytest.approx(sum(logged), abs=0.005)
    assert "ann" not in server.get("/metrics").text.lower()


def test_holds_promotions_and_failed_webhooks_are_told_and_counted(start):
    server = start(webhook_networks="127.0.0.1")
    with Receiver() as receiver, Receiver([410]) as gone:
        ok(server.post("/v1/webhooks", json={"url": receiver.url}), 201)
        ok(server.post("/v1/webhooks", json={"url": gone.url, "events": ["calibration.held"]}), 201)
        test = Assessment(server)
        for reverse in (None, "i3"):
            test.night(reverse=reverse)
            test.run()
        until(lambda: metrics(server)["cogdx_webhooks_abandoned_total",] == 1)
        value = metrics(server)
        assert value["cogdx_calibrations_held_total",] == value["cogdx_assessments_held",] == 1
        assert value["cogdx_webhooks_failed_total",] == 1
        for number in (2, 2, 1):
            ok(server.put(f"{test.path}/live", json={"calibration": number}))
        until(lambda: len(receiver.received) == 6)
    value, events = metrics(server), receiver.events()
    assert (value["cogdx_calibrations_held_total",], value["cogdx_assessments_held",]) == (1, 0)
    assert [event["data"]["assessment"] for event in events] == [test.name] * 6
    promoted = [event["data"] for event in events if event["type"] == "calibration.promoted"]
    assert [(each["replaced"], each["calibration"]) for each in promoted] == [(None, 1), (1, 2), (2, 1)]


def test_every_route_refuses_an_unknown_query_parameter(server):
    values = defaultdict(lambda: "0" * 32, number=1)
    paths = {path: each for path, each in ok(server.get("/openapi.json"))["paths"].items() if path.startswith("/v1/")}
    for path, operations in paths.items():
        address = path.format_map(values)
        for method in operations.keys() - {"parameters"}:
            assert "'limt'" in problem(server.request(method, f"{address}?limt=1"), 422, "invalid-input")
    assert "'limit'" in problem(server.get("/v1/jobs?limt=1"), 422, "invalid-input")
    assert server.request("HEAD", "/v1/jobs?limit=1").ok and server.get("/healthz?probe=1").ok
