"""What a user does on the page, and the data that the tests do it with."""

import csv
import io
import os
import subprocess

import numpy as np
from playwright.sync_api import expect

_random = np.random.default_rng(0)
X = _random.normal(size=(60, 3)).round(3)
Y = (X @ [2, -1, 0.5] + 3 + _random.normal(size=60)).round(3)
INLINE = {"data": {"X": X.tolist(), "y": Y.tolist()}, "loss": "squared"}
# Its steps are too short for it ever to arrive.
ENDLESS = {**INLINE, "solver": {"type": "gd", "step": 1e-9}, "max_iterations": 10**12}


def as_csv(header, rows):
    text = io.StringIO()
    csv.writer(text).writerows([header, *rows])
    return text.getvalue().encode()


TABLE = as_csv(["a", "b", "c", "y"], np.column_stack([X, Y]).tolist())


def choose_file(page, content=TABLE, name="table.csv"):
    file = {"name": name, "mimeType": "application/octet-stream", "buffer": content}
    page.get_by_label("Data file").set_input_files(file)


def upload(page, content=TABLE, name="table.csv"):
    choose_file(page, content, name)
    expect(page.get_by_role("heading", level=1)).to_have_text(name)


def field(scope, label):
    return scope.get_by_label(label, exact=True)


def button(scope, name):
    return scope.get_by_role("button", name=name, exact=True)


def card(page, title):
    return page.get_by_role("region", name=title, exact=True)


def add_constraint(page, kind, on=(), **values):
    button(page, "Add a constraint").click()
    row = card(page, "Constraints").get_by_role("group").last
    field(row, "Kind").select_option(kind)
    for name in on:
        field(row, "On features").fill(name)
        field(row, "On features").press("Enter")
    for label, text in values.items():
        field(row, label).fill(text)
    return row


def submit(page):
    """Press Solve, and return the reply."""
    with page.expect_response(lambda reply: reply.request.method == "POST") as posted:
        button(page, "Solve").click()
    return posted.value


def solve(page):
    """Press Solve and wait for the outcome. Returns the address of the job or study."""
    reply = submit(page)
    assert reply.ok, reply.text()
    expect(page.get_by_role("heading", level=1)).to_contain_text(reply.json()["id"][:8])
    expect(button(page, "Delete")).to_be_visible()
    return reply.headers["location"]


def cells(scope):
    """The text of each row of a table's body."""
    script = "rows => rows.map(row => [...row.cells].map(cell => cell.textContent))"
    return scope.locator("tbody tr").evaluate_all(script)


def lines(scope):
    """What a chart draws: for each line, its label and its points in the data's units."""
    script = """canvas => Chart.getChart(canvas).data.datasets.filter(line => line.label).map(
        line => [line.label, line.data.map(point => [point.across, point.said])])"""
    return dict(scope.locator("canvas").evaluate(script))


def download(page, name):
    with page.expect_download() as saving:
        button(page, name).click()
    return saving.value.path().read_text("utf-8-sig")


def download_csv(page):
    return list(csv.reader(io.StringIO(download(page, "Download CSV"))))


def shell(command, folder, **variables):
    env = {"PATH": os.environ["PATH"], **variables}
    return subprocess.check_output(["sh", "-c", command], cwd=folder, env=env, timeout=90)
