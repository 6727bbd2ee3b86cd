import io
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from itertools import permutations

import pandas as pd
import pytest

from cogdx.io import document
from tests.live.worlds import Q_MATRIX, truth
from tests.service.platforms import WAIT, Assessment, ok, one
from tests.service.server import example_files, problem


def stored(test):
    table = pd.read_csv(io.BytesIO(test.client.get(f"{test.path}/responses.csv").content), dtype={"attempt": str})
    return {(row.id, row.attempt, row.item): row.score for row in table.itertuples()}


def days_ago(days):
    return (datetime.now(UTC) - timedelta(days=days)).isoformat()


def test_thirty_nights_with_a_key_reversed_on_the_twentieth(server):
    test, held = Assessment(server), {}
    for night in range(1, 31):
        test.night(500, reverse="i7" if night >= 20 else None, world=truth(mastery=0.4 + night / 150))
        result = test.run()
        assert result["calibration"] == night
        if not result["live"]:
            held[night] = [(reason["gate"], reason["item"]) for reason in result["reasons"]]
    assert len([night for night in held if night < 20]) <= 1
    assert all(held[night] == [("drift", "i7")] for night in range(20, 31))
    report = test.get("/calibrations/20")
    assert (report["status"], report["drift"]["drifted"], report["drift"]["persons"]) == ("held", ["i7"], 500)
    assert test.post("/scores", responses=one("ann", {"i7": 1}))["calibration"] == 19


def test_a_held_calibration_is_mended_promoted_and_rolled_back(server):
    test, ann = Assessment(server), one("ann", {"i1": 1, "i2": 0})
    problem(server.post(f"{test.path}/scores", json={"responses": ann}), 409, "conflict")
    first = test.answer("bob", {"i1": 1})
    assert first == {"persons": 1, "changed": 1, "profiles": None, "calibration": None, "warnings": []}
    test.night(1000, answered_at="2026-03-01")
    first = test.run()
    assert (first["calibration"], first["status"], first["drift"]) == (1, "live", None)
    scores = test.post("/scores", responses=ann)
    assert test.run()["skipped"]

    test.night(reverse="i1", answered_at="2026-03-02T23:30:00")
    assert test.run()["status"] == "held"
    assert test.post("/scores", responses=ann) == scores
    exclusion = test.post("/exclusions", 201, **{"item": "i1", "from": "2026-03-02", "to": "2026-03-02"})
    assert test.get("/exclusions") == {"exclusions": [exclusion]}
    third = test.run()
    assert (third["status"], third["compared_with"]) == ("live", 1)
    assert "i1" not in [item["name"] for item in third["drift"]["items"]]

    assert ok(server.put(f"{test.path}/live", json={"calibration": 2}))["status"] == "live"
    assert test.post("/scores", responses=ann)["profiles"] != scores["profiles"]
    server.delete(f"/v1/jobs/{first['id']}")
    ok(server.put(f"{test.path}/live", json={"calibration": 1}))
    assert test.post("/scores", responses=ann) == scores
    assert test.get("/calibrations/1")["items"] == first["items"]
    assert ok(server.post(f"/v1/fits/{first['id']}/scores", json={"responses": ann}))["profiles"] == scores["profiles"]
    problem(server.put(f"{test.path}/live", json={"calibration": 4}), 404, "not-found")
    page = test.get("/calibrations?limit=2")
    assert [each["status"] for each in page["calibrations"]] == ["retired", "retired"]
    assert [each["calibration"] for each in ok(server.get(page["next"]))["calibrations"]] == [1]
    assert "Drift" in server.get(f"/v1/jobs/{third['id']}/report").text

    assert server.delete(f"{test.path}/exclusions/{exclusion['id']}").status_code == 204
    assert test.run()["drift"]["drifted"] == ["i1"]
    assert server.delete(test.path).status_code == 204
    problem(server.get(f"/v1/fits/{first['id']}/model"), 404, "not-found")


def test_answers_merge_within_an_attempt_and_the_latest_wins(server):
    test = Assessment(server)
    model = ok(server.post("/v1/models", json=document.dump(truth())), 201)["id"]
    assert [ok(server.put(f"{test.path}/live", json={"fit": model}))["calibration"] for _ in range(2)] == [1, 1]
    test.answer("ann", {"i1": 0, "i2": 1}, answered_at="2026-03-02T10:00:00Z")
    test.answer("ann", {"i1": 1, "i2": None}, answered_at="2026-03-02T12:00:00+01:00")
    late = test.answer("ann", {"i1": 0, "i3": 1}, answered_at="2026-03-02T10:30:00Z", next_items=20)
    test.answer("ann", {"i1": 0}, attempt=2)
    wanted = {("ann", "1", "i1"): 1, ("ann", "1", "i2"): 1, ("ann", "1", "i3"): 1, ("ann", "2", "i1"): 0}
    assert stored(test) == wanted
    whole = test.post("/scores", responses=one("ann", {"i1": 1, "i2": 1, "i3": 1}), next_items=20)
    (score,) = whole["profiles"]
    # The filter over attempts sums in another order.
    rounded = {name: pytest.approx(score[name], rel=1e-12) for name in ("mastery", "map_probability")}
    assert (late["profiles"], late["calibration"]) == ([score | rounded], 1)

    test.run()
    assert test.answer("ann", {"i1": 0, "i2": 1}, answered_at="2026-03-02T10:00:00Z")["changed"] == 0
    assert test.answer("ann", {"i1": 0}, attempt="2")["changed"] == 0
    assert stored(test) == wanted and test.run()["skipped"]
    assert not test.run(force=True)["skipped"]


def test_a_blank_that_counts_as_wrong_replaces_no_answer(server):
    test = Assessment(server, read={"key": {"i1": "A", "i2": "B", "i3": "C"}, "blank": "wrong"})
    for row in (["A", None, None], [None, "B", None]):
        test.post("/responses", responses={"items": ["i1", "i2", "i3"], "persons": ["ann"], "answers": [row]})
    assert stored(test) == {("ann", "1", "i1"): 1, ("ann", "1", "i2"): 1, ("ann", "1", "i3"): 0}


def test_a_real_answer_beats_a_blank_in_whatever_order_they_arrive(server):
    test = Assessment(server, read={"blank": "wrong"})
    appends = {"2026-03-01": [0, 1, None], "2026-03-02": [1, 0, None], "2026-03-03": [None, None, None]}
    for person, order in enumerate(permutations(appends)):
        for day in order:
            test.answer(f"p{person}", dict(zip(("i1", "i2", "i3"), appends[day], strict=True)), answered_at=day)
    table = pd.read_csv(io.BytesIO(server.get(f"{test.path}/responses.csv").content))
    found = table.groupby(["item", "score", table["answered_at"].str[:10]]).size().to_dict()
    assert found == {("i1", 1, "2026-03-02"): 6, ("i2", 0, "2026-03-02"): 6, ("i3", 0, "2026-03-03"): 6}


def test_a_first_calibration_is_held_until_the_data_can_support_it(server):
    test = Assessment(server)
    test.night(2)
    single = [[n % 2 if n % 20 == j else None for j in range(20)] for n in range(200)]
    test.post("/responses", responses=one("", Q_MATRIX["items"]) | {"persons": list(range(200)), "scores": single})
    (reason,) = test.run()["reasons"]
    assert reason["gate"] == "min_persons" and "2 attempts" in reason["detail"] and "30 needed" in reason["detail"]
    assert test.get()["live"] is None
    test.night(28)
    assert test.run()["status"] == "live"


@pytest.mark.parametrize("route", ["responses", "scores"])
@pytest.mark.parametrize("table", ["id,i1,i99\nann,1,1\n", "id,item,score\nann,i1,1\nann,i99,1\n"])
def test_what_a_file_holds_besides_is_named(server, route, table):
    test = Assessment(server)
    model = ok(server.post("/v1/models", json=document.dump(truth())), 201)["id"]
    ok(server.put(f"{test.path}/live", json={"fit": model}))
    assert "'i99'" in ok(server.post(f"{test.path}/{route}", files={"responses": ("r.csv", table)}))["warnings"][0]
    reply = test.post(f"/{route}", responses=one("ann", {"i1": 1}))
    assert reply["warnings"] == [] and 0 < reply["profiles"][0]["person_fit"] <= 1


def test_the_digits_of_a_profile_keep_their_order(server):
    turned = {**Q_MATRIX, "attributes": Q_MATRIX["attributes"][::-1]}
    test = Assessment(server, q_matrix=turned)
    live = {"fit": ok(server.post("/v1/models", json=document.dump(truth())), 201)["id"]}
    assert "order" in problem(server.put(f"{test.path}/live", json=live), 422, "invalid-input")
    ok(test.change(q_matrix=Q_MATRIX))
    ok(server.put(f"{test.path}/live", json=live))
    assert "order" in problem(test.change(q_matrix=turned), 409, "conflict")


def test_appends_at_once_lose_nothing_and_outlive_a_kill(start):
    server = start(only=["api"], api_processes=2)
    test = Assessment(server)

    def send(item):
        for person in ("ann", "bob"):
            ok(server.client().post(f"{test.path}/responses", json={"responses": one(person, {item: 1})}))

    with ThreadPoolExecutor(10) as pool:
        list(pool.map(send, Q_MATRIX["items"]))
    server.kill()
    server.start()
    assert len(stored(test)) == 40


def test_a_window_keeps_what_it_does_not_see(server):
    test = Assessment(server, window_days=7, estimation={"anchors": ["i2"]})
    test.night(answered_at=days_ago(20))
    assert "no answers" in test.run()["warnings"][0]
    test.night(900, answered_at=days_ago(5))
    first = test.run()
    assert first["persons"] == 900
    ok(test.change(window_days=2))
    test.night(800)
    test.post("/exclusions", 201, item="i1", **{"from": days_ago(1)})
    second = test.run()
    assert second["persons"] == 800
    pairs = zip(second["items"][:3], first["items"], strict=False)
    assert [new["coefficients"] == old["coefficients"] for new, old in pairs] == [True, True, False]


def test_items_join_and_leave_but_keep_their_top_scores(server):
    items = dict(list(Q_MATRIX["items"].items())[:-1])
    test = Assessment(server)
    test.night(1000, answered_at=days_ago(2))
    test.post("/exclusions", 201, item="i20", to=days_ago(1))
    ok(test.change(q_matrix={**Q_MATRIX, "items": items}))
    assert len(test.run()["items"]) == 19
    ok(test.change(q_matrix={**Q_MATRIX, "items": dict(reversed(Q_MATRIX["items"].items()))}))
    assert test.answer("ann", {"i20": 1})["profiles"][0]["no_answers"]
    test.night()
    second = test.run()
    assert (second["status"], second["drift"]["new_items"], second["drift"]["drifted"]) == ("live", ["i20"], [])
    assert not test.answer("ann", {"i20": 1})["profiles"][0]["no_answers"]
    assert "'i1'" in problem(test.change(read={"top_score": {"i1": 2}}), 409, "conflict")
    problem(test.change(q_matrix={**Q_MATRIX, "attributes": ["a", "b", "c"]}), 409, "conflict")
    refused = server.post(f"{test.path}/responses", json={"responses": one("ann", {"i1": 2})})
    assert "'ann'" in problem(refused, 422, "invalid-input")


def test_files_with_graded_items(server):
    files, path = example_files(), "/v1/assessments/from-files"
    ok(server.put(path, files={"q_matrix": files["q_matrix"]}), 201)
    assert ok(server.post(f"{path}/responses", files={"responses": files["responses"]}))["changed"] == 1000
    result = ok(server.post(f"{path}/calibrations", headers=WAIT))["result"]
    fit = server.run("fits", files=files, data={"spec": '{"report": []}'})["result"]
    assert result["fit"]["deviance"] == pytest.approx(fit["fit"]["deviance"], abs=0.01)


def test_a_q_matrix_is_read_in_the_code_page_that_is_given(server):
    files = {"q_matrix": "item,sčítání\ni1,1\ni2,1\n".encode("cp1250")}
    assert "read.encoding" in ok(server.put("/v1/assessments/czech", files=files), 201)["warnings"][0]
    reply = server.put("/v1/assessments/czech", files=files, data={"spec": '{"read": {"encoding": "windows-1250"}}'})
    assert ok(reply)["q_matrix"]["attributes"] == ["sčítání"] and "warnings" not in ok(reply)


def test_runs_that_are_started_together_take_turns(server):
    test = Assessment(server)
    test.night(3000)
    ids = [test.post("/calibrations", 202)["id"] for _ in range(4)]
    assert [server.wait(id)["result"]["status"] for id in ids] == ["live", "skipped", "skipped", "skipped"]


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"schedule": {"cron": "0 25 * * *"}}, "schedule.cron"),
        ({"schedule": {"cron": "0 2 * * *", "timezone": "../Mars"}}, "time zone"),
        ({"estimation": {"anchors": ["i99"]}}, "i99"),
        ({"estimation": {"start": "x"}}, "start"),
        ({"read": {"key": {"i99": "A"}}}, "i99"),
        ({"read": {"weight": "w"}}, "weight"),
        ({"gates": {"max_change": 10}}, "max_change"),
        ({"window_days": 0}, "window_days"),
    ],
)
def test_a_faulty_definition_is_named(server, change, named):
    reply = server.put("/v1/assessments/faulty", json={"q_matrix": Q_MATRIX, **change})
    assert named in problem(reply, 422, "invalid-input")
    problem(server.get("/v1/assessments/faulty"), 404, "not-found")


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"responses": {"items": ["i1"], "scores": [[1]]}}, "read.id"),
        ({"answered_at": "yesterday"}, "answered_at"),
        ({"attempt": "a\0"}, "attempt"),
        ({"attempt": " "}, "attempt"),
        ({"read": {"frequency": "n"}}, "read.frequency"),
        ({"responses": one("ann", dict.fromkeys([*Q_MATRIX["items"], "i99"], 1))}, "i99"),
        ({"thresholds": {"sing": 0.5}}, "sing"),
    ],
)
def test_a_faulty_append_stores_nothing(server, change, named):
    test = Assessment(server)
    reply = server.post(f"{test.path}/responses", json={"responses": one("ann", {"i1": 1}), **change})
    assert named in problem(reply, 422, "invalid-input")
    assert test.get()["attempts"] == 0


def test_a_small_calibration_keeps_its_draws_and_its_run_has_a_page(server):
    test, copy = Assessment(server), Assessment(server)
    test.night(40)
    run = test.run()
    model = ok(server.get(f"/v1/fits/{run['id']}/model"))
    adopted = ok(server.put(f"{copy.path}/live", json={"fit": run["id"]}))["id"]
    assert ok(server.get(f"/v1/fits/{adopted}/model"))["draws"] == model["draws"]
    exact = ok(server.post("/v1/models", json={name: model[name] for name in model.keys() - {"draws"}}), 201)["id"]
    paths = test.path, copy.path, f"/v1/fits/{run['id']}", f"/v1/fits/{exact}"
    body = {"responses": one("ann", {"i1": 1, "i2": 0})}
    first, *others, without = (ok(server.post(f"{path}/scores", json=body))["profiles"] for path in paths)
    assert others == [first, first] and without != first

    test.night(40)
    test.run(), test.run()
    for job in ok(server.get("/v1/jobs?kind=calibration&limit=3"))["jobs"]:
        assert server.get(f"/v1/jobs/{job['id']}/report").status_code == 200
        assert test.name in server.get(f"/v1/jobs/{job['id']}/tables/calibration.csv").text
