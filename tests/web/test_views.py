"""Studies, lists, outcomes other than optimal, keys, narrow screens and the API's own page."""

import json

import pytest
from playwright.sync_api import expect

from tests.web import steps
from tests.web.steps import INLINE, button, card, cells, field, solve, upload


def test_a_path_and_its_validation_curve(page, service):
    upload(page)
    field(page, "Penalty path").check()
    field(page, "Values").fill("8")
    points = service.http.get(solve(page)).json()["result"]["points"]
    expect(card(page, "Outcome")).to_contain_text("8 of 8 fits proved optimal")
    expect(card(page, "Validation curve")).to_have_count(0)
    assert steps.lines(card(page, "Path")) == {
        name: [[point["value"], point["coefficients"][j]] for point in points]
        for j, name in enumerate("abc")
    }
    header, _, first, *_ = steps.download_csv(page)
    assert [float(value) for value in header[1:]] == [point["value"] for point in points]
    assert [float(w) for w in first[1:]] == [point["coefficients"][0] for point in points]
    field(page, "Penalty shown").press("Home")
    expect(card(page, "Coefficients")).to_contain_text("0 of 3 features")
    field(page, "Penalty shown").press("End")
    expect(card(page, "Coefficients")).to_contain_text("3 of 3 features")

    field(page, "Cross-validate").check()
    field(page, "Folds").fill("3")
    result = service.http.get(solve(page)).json()["result"]
    curve = steps.lines(card(page, "Validation curve"))["Validation loss"]
    assert curve == [[point["value"], point["validation_loss"]] for point in result["points"]]
    said = [float(text) for text in card(page, "Outcome").locator("strong").all_inner_texts()]
    assert said == pytest.approx([result["best"]["value"], result["one_se"]["value"]], rel=1e-3)
    page.get_by_role("link", name="Open the best fit").click()
    expect(page.get_by_role("heading", level=1)).to_contain_text(result["job"][:8])
    expect(card(page, "Outcome")).to_contain_text("Proved optimal")


def test_a_comparison_of_solvers(page, service):
    upload(page)
    field(page, "Compare solvers").check()
    field(page, "saga").uncheck()
    points = service.http.get(solve(page)).json()["result"]["points"]
    solvers = ["auto", "proximal_gd", "nesterov"]
    assert [row[:2] for row in cells(card(page, "Solvers"))] == [[s, "optimal"] for s in solvers]
    drawn = steps.lines(card(page, "Convergence"))
    for point in points:
        trace = service.http.get(f"/v1/jobs/{point['job']}/trace").json()["points"]
        assert drawn[point["solver"]] == [[t["passes"], t["gap"]] for t in trace if t["passes"]]
    page.get_by_role("link", name="proximal_gd").click()
    expect(card(page, "Outcome")).to_contain_text("Solver: proximal_gd")
    assert "The theorem's bound on that" in steps.lines(card(page, "Convergence"))


def test_only_a_proof_is_called_one(page, service):
    separable = {"data": {"X": [[1], [2], [3], [4]], "y": [0, 0, 1, 1]}, "loss": "logistic"}
    outcomes = {
        "The constraints conflict": {"constraints": ["simplex", {"type": "box", "upper": 0}]},
        "There is no best fit": separable,
        "Out of iterations": {"solver": "gd", "max_iterations": 1},
        "The steps blew up": {"solver": {"type": "gd", "step": 1e9}},
    }
    for headline, change in outcomes.items():
        job = service.solve(INLINE | change)
        page.goto(f"{service.url}/#/jobs/{job['id']}")
        expect(card(page, "Outcome").get_by_role("heading")).to_have_text(headline)
        expect(card(page, "Outcome")).to_contain_text(job["result"]["message"])
    page.goto(f"{service.url}/#/jobs/nothing")
    expect(page.get_by_role("alert")).to_contain_text("no such job")


def test_every_view_fits_a_narrow_screen(visit, service):
    page = visit(service, viewport={"width": 320, "height": 640})

    def fits():
        return page.evaluate("document.documentElement.scrollWidth") <= 320

    assert fits()
    upload(page, steps.TABLE.replace(b"a,", b"long" * 40 + b",", 1), "name" * 20 + ".csv")
    steps.add_constraint(page, "box", on=["long" * 40])
    for summary in page.locator("summary").all():
        summary.click()
    assert fits()
    for run in ("One fit", "Cross-validate", "Compare solvers"):
        field(page, run).check()
        solve(page)
        expect(card(page, "Outcome")).to_be_in_viewport()
        assert fits(), run
    for name in ("Jobs", "Studies", "Files"):
        page.get_by_role("link", name=name).click()
        expect(page.get_by_role("group", name=name)).to_be_visible()
        assert fits(), name


def test_the_api_docs_load_nothing_from_another_host(visit, service):
    expect(visit(service, "/docs").get_by_text("The convergence plot").first).to_be_visible()


@pytest.fixture(scope="module")
def keyed(launch):
    service = launch(api_keys="first-key,second-key", workers=1)
    yield service
    service.stop()


def sign_in(page, key):
    field(page, "API key").fill(key)
    field(page, "API key").press("Enter")


def test_a_key_is_asked_for_and_never_shown(visit, keyed, tmp_path):
    page = visit(keyed)
    sign_in(page, "wrong")
    expect(page.get_by_role("alert")).to_have_text("That key was not accepted.")
    sign_in(page, "second-key")
    button(page, "Solve the example").click()
    expect(card(page, "Outcome")).to_contain_text("Proved optimal")
    assert "<svg" in steps.download(page, "Download SVG")
    button(page, "curl call").click()
    command = page.locator("pre").inner_text()
    assert "second-key" not in page.content() + page.url
    job = json.loads(steps.shell(command, tmp_path, DUALGAP_API_KEY="second-key"))
    assert job["result"]["status"] == "optimal"
    assert keyed.http.get(f"/v1/jobs/{job['id']}/trace.svg").status_code == 404

    page.reload()
    expect(card(page, "Outcome")).to_contain_text("Proved optimal")
    button(page, "Forget key").click()
    expect(field(page, "API key")).to_be_visible()
    assert page.evaluate("sessionStorage.length + localStorage.length") == 0


def test_browsing_and_deleting(visit, keyed):
    ids = [keyed.solve(INLINE)["id"][:8] for _ in range(21)][::-1]
    keyed.upload("earlier.csv", steps.TABLE)
    page = visit(keyed, "/#/jobs")
    page.on("dialog", lambda question: question.accept())
    sign_in(page, "first-key")
    links = page.locator("tbody a")
    expect(links).to_have_text(ids[:20])
    button(page, "Older").click()
    expect(links).to_have_text(ids[20:])
    field(page, "State").select_option("failed")
    expect(page.get_by_text("No jobs here")).to_be_visible()
    field(page, "State").select_option("finished")
    links.first.click()
    button(page, "Delete").click()
    expect(links).to_have_text(ids[1:])

    page.get_by_role("link", name="Files").click()
    page.get_by_role("link", name="earlier.csv").click()
    solve(page)
    page.get_by_role("link", name="Files").click()
    button(page, "Delete earlier.csv").click()
    expect(page.get_by_text("No files here")).to_be_visible()
    assert keyed.http.get("/v1/datasets").json()["items"] == []
