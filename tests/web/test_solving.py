"""From a file to a result, through the form."""

import json
import re

import numpy as np
import pytest
from playwright.sync_api import expect
from scipy.optimize import lsq_linear

from tests.web import steps
from tests.web.steps import add_constraint, button, card, cells, field, solve, submit, upload

DROP = """text => {
    const dataTransfer = new DataTransfer();
    dataTransfer.items.add(new File([text], "dropped.csv"));
    document.body.dispatchEvent(new DragEvent("drop", {dataTransfer, bubbles: true}));
}"""


def test_from_a_dropped_file_to_downloaded_coefficients(page, service):
    page.evaluate(DROP, steps.TABLE.decode())
    expect(page.get_by_role("heading", level=1)).to_have_text("dropped.csv")
    assert [row[:3] for row in cells(card(page, "Columns"))] == [[n, "number", "0"] for n in "abcy"]
    add_constraint(page, "nonnegative")
    add_constraint(page, "box", on=["a"], Upper="1.5")
    address = solve(page)

    design = np.column_stack([np.ones(60), steps.X])
    known = lsq_linear(design, steps.Y, ([-np.inf, 0, 0, 0], [np.inf, 1.5, np.inf, np.inf]), "bvls")
    header, *rows = steps.download_csv(page)
    assert header == ["feature", "coefficient"]
    assert [name for name, _ in rows] == ["(intercept)", "a", "b", "c"]
    assert [float(value) for _, value in rows] == pytest.approx(known.x, abs=1e-5)
    shown = [float(row[1]) for row in cells(card(page, "Coefficients"))]
    assert shown == pytest.approx(known.x, abs=1e-3)

    outcome = card(page, "Outcome")
    expect(outcome).to_contain_text("Proved optimal")
    floor, reached = map(float, outcome.locator("strong").all_inner_texts()[:2])
    assert floor <= known.cost / 60 == pytest.approx(reached)
    trace = service.http.get(f"{address}/trace").json()["points"]
    drawn = steps.lines(card(page, "Convergence"))["Proved gap"]
    assert drawn == [[point["iteration"], point["gap"]] for point in trace]
    assert "proved gap" in steps.download(page, "Download SVG")


def test_the_example_is_solved_by_keyboard_and_can_be_changed(page):
    def tab_to(control):
        for _ in range(60):
            page.keyboard.press("Tab")
            if control.evaluate("node => node === document.activeElement"):
                return
        pytest.fail("Tab never reaches it")

    tab_to(field(page, "Data file"))
    tab_to(button(page, "Solve the example"))
    page.keyboard.press("Enter")
    expect(card(page, "Outcome")).to_contain_text("Proved optimal")
    expect(card(page, "Outcome")).to_contain_text("on 333 rows")
    expect(page.get_by_role("heading", level=1)).to_be_focused()
    expect(page.get_by_role("status")).to_have_text("Proved optimal")
    tab_to(field(page, "l1 (lasso)"))
    page.keyboard.type("5\n")
    expect(card(page, "Coefficients")).to_contain_text("0 of 11 features")


def test_every_field_reaches_the_request(page):
    rows = [
        [*x, i % 3, 1 + i % 2, f"2020-01-{1 + i % 28:02}", y]
        for i, (x, y) in enumerate(zip(steps.X, steps.Y, strict=True))
    ]
    upload(page, steps.as_csv(["a", "b", "c", "zone", "w", "day", "y"], rows))
    for summary in page.locator("form summary").all():
        summary.click()
    field(page, "c").uncheck()
    choices = {"Treat zone as": "category", "Missing cells": "drop", "Weights": "w"}
    for label, value in (choices | {"Loss": "huber", "Solver": "nesterov"}).items():
        field(page, label).select_option(value)
    texts = {"Delta": "2", "l1 (lasso)": ".1", "l2 (ridge)": "1e-2", "Group lasso": "0.3"}
    texts |= {"Tolerance": "statistical", "Time limit (s)": "9", "Free of l1 and l2": "a"}
    for label, text in texts.items():
        field(page, label).fill(text)
    field(page, "Restart the momentum").check()
    field(page, "Fit an intercept").uncheck()
    button(page, "Add a group").click()
    page.keyboard.type("zone\n")
    removed = add_constraint(page, "simplex")
    button(removed, "Remove this constraint").click()
    values = {"A, a row to a line": "1, -1\n0 2", "b": "0,4"}
    add_constraint(page, "linear_inequality", on=["b", "a"], **values)

    reply = submit(page)
    assert reply.ok, reply.text()
    assert reply.request.post_data_json == {
        "data": {
            "dataset": reply.request.post_data_json["data"]["dataset"],
            "target": "y",
            "exclude": ["c", "day"],
            "categorical": ["zone"],
            "missing": "drop",
            "weights": "w",
        },
        "loss": {"type": "huber", "delta": 2},
        "penalty": {"l1": 0.1, "l2": 0.01, "group": 0.3, "groups": [["zone"]], "factors": {"a": 0}},
        "constraints": [
            {"type": "linear_inequality", "on": ["b", "a"], "A": [[1, -1], [0, 2]], "b": [0, 4]}
        ],
        "solver": {"type": "nesterov", "restart": True},
        "tolerance": "statistical",
        "time_limit": 9,
        "intercept": False,
    }


def test_the_form_offers_all_that_the_service_can_do(page, service):
    upload(page)
    button(page, "Add a constraint").click()
    able = service.http.get("/v1/capabilities").json()
    labels = {"losses": "Loss", "constraints": "Kind", "models": "Model", "solvers": "Solver"}
    for kind, label in labels.items():
        offered = field(page, label).evaluate("menu => [...menu.options].map(o => o.value)")
        assert sorted(offered) == sorted(able[kind])


def test_errors_stand_beside_their_fields(page):
    def refused(control, words):
        assert submit(page).status == 422
        expect(control).to_be_focused()
        expect(control).to_have_accessible_error_message(re.compile(words))
        expect(control.locator("..").get_by_role("alert")).to_be_in_viewport()

    upload(page)
    field(page, "l1 (lasso)").fill("0,1")
    refused(field(page, "l1 (lasso)"), "valid number")
    field(page, "l1 (lasso)").fill("0.1")
    expect(page.get_by_role("alert")).to_have_count(0)

    field(page, "Loss").select_option("logistic")
    refused(field(page, "Target"), "two classes")
    field(page, "Loss").select_option("squared")

    add_constraint(page, "nonnegative")
    row = add_constraint(page, "l1_ball", on=["aa"])
    refused(field(row, "Radius"), "required")
    field(row, "Radius").fill("1")
    button(page, "Remove this constraint").first.click()
    refused(field(row, "On features"), "Did you mean 'a'")
    button(row, "Remove aa").click()

    page.get_by_text("More options").click()
    field(page, "Solver").select_option("gd")
    page.get_by_text("More options").click()
    refused(field(page, "Solver"), "These can solve this problem")

    field(page, "Cross-validate").check()
    field(page, "Folds").fill("1")
    refused(field(page, "Folds"), "2")


def test_a_file_that_is_misread_can_be_read_again(page):
    steps.choose_file(page, b"1,2\n3,?\n5,7\n", "table.export")
    expect(card(page, "Data").get_by_role("alert")).to_contain_text("format")
    page.locator("details").evaluate("details => details.open = true")
    field(page, "Format").select_option("csv")
    field(page, "Header row").select_option("false")
    field(page, "Missing values").fill("?")
    button(page, "Read again").click()
    expect(card(page, "Columns")).to_be_visible()
    assert [row[:3] for row in cells(card(page, "Columns"))] == [
        ["x0", "number", "0"],
        ["x1", "number", "1"],
    ]
    expect(page.get_by_role("alert")).to_have_count(0)


def test_a_running_job_is_drawn_live_and_cancelled(visit, service):
    id = service.submit(steps.ENDLESS)
    try:
        page = visit(service, f"/#/jobs/{id}")
        iterations = card(page, "Outcome").locator("dd").nth(3)
        expect(iterations).not_to_have_text(iterations.inner_text())
        early = steps.lines(card(page, "Convergence"))["Proved gap"]
        page.context.set_offline(True)
        expect(page.get_by_role("alert")).to_contain_text("Trying again")
        page.context.set_offline(False)
        expect(page.get_by_role("alert")).to_have_count(0)
        button(page, "Cancel").click()
        expect(card(page, "Outcome")).to_contain_text("Cancelled")
    finally:
        job = service.http.post(f"/v1/jobs/{id}/cancel").json()
    assert early[-1][0] < job["result"]["iterations"]
    assert len(cells(card(page, "Coefficients"))) == 4


def test_users_text_stays_text(visit, service, tmp_path):
    names = [
        "<img src=x onerror=alert(1)>",
        "=1+1",
        "it's $(touch ran) `touch ran` \\ !!",
        '@a,"b"',
        "__proto__",
    ]
    labels = ["-2+3", "<b>no</b>", "é 日本"]
    rows = [[*x, *x[:2] ** 2, labels[i % 3]] for i, x in enumerate(steps.X)]
    page = visit(service, permissions=["clipboard-read", "clipboard-write"])
    upload(page, steps.as_csv([*names, "</script>"], rows), "<i>&x=1#.csv")
    assert [row[0] for row in cells(card(page, "Columns"))] == [*names, "</script>"]
    expect(field(page, "Loss")).to_have_value("multinomial")
    field(page, "l2 (ridge)").fill("0.1")
    add_constraint(page, "l2_ball", on=names, Radius="9")
    result = service.http.get(solve(page)).json()["result"]

    coefficients = card(page, "Coefficients")
    assert [row[0] for row in cells(coefficients)[1:]] == names
    assert coefficients.locator("thead th").all_inner_texts()[1:] == labels
    assert page.locator("main img, main b, main i").count() == 0
    header, _, *saved = steps.download_csv(page)
    assert header[1:] == [f"coefficient {label}" for label in labels]
    assert [row[0] for row in saved] == [names[0], "'=1+1", names[2], '\'@a,"b"', names[4]]
    assert [[float(cell) for cell in row[1:]] for row in saved] == result["coefficients"]

    button(page, "curl call").click()
    button(page, "Copy").click()
    expect(page.get_by_role("dialog")).to_contain_text("Copied")
    command = page.evaluate("navigator.clipboard.readText()")
    again = json.loads(steps.shell(command, tmp_path))["result"]
    assert (again["features"], again["objective"]) == (names, pytest.approx(result["objective"]))
    assert list(tmp_path.iterdir()) == []
