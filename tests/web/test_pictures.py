"""The SVG of a trace and the page's files, without a browser."""

import re
from xml.etree import ElementTree

import numpy as np
import pytest

from app.web.trace_plot import curves, plot
from tests.web.steps import ENDLESS, INLINE


def vertices(picture, name):
    path = ElementTree.fromstring(picture).find(f".//*[@id='{name}']/{{*}}path")
    return np.array(re.findall(r"-?[\d.]+", path.get("d")), float).reshape(-1, 2)


def test_the_plot_has_the_trace_on_a_log_scale(service):
    job = service.solve({**INLINE, "solver": "gd"})
    points = service.http.get(f"/v1/jobs/{job['id']}/trace").json()["points"]
    reply = service.http.get(f"/v1/jobs/{job['id']}/trace.svg", params={"x": "passes"})
    assert reply.headers["content-type"] == "image/svg+xml"
    assert "gd: optimal" in "".join(ElementTree.fromstring(reply.content).itertext())

    best, drawn, wanted = job["result"]["lower_bound"], [], []
    for point in points:
        point["excess"] = point["objective"] - best
    for name in ("gap", "excess", "bound"):
        drawn += vertices(reply.content, name).tolist()
        wanted += [(p["passes"], np.log10(p[name])) for p in points if p[name] is not None]
    # All three lines share one map from the data to the picture, in which y points down.
    for pixels, values, sign in zip(
        np.transpose(drawn), np.transpose(wanted), (1, -1), strict=True
    ):
        assert np.corrcoef(pixels, values)[0, 1] == pytest.approx(sign, abs=1e-8)


def test_a_job_is_drawn_before_it_is_done(service):
    id = service.submit(ENDLESS)
    try:
        picture = service.http.get(f"/v1/jobs/{id}/trace.svg").content
    finally:
        service.http.delete(f"/v1/jobs/{id}")
    assert ElementTree.fromstring(picture).findtext("{*}title") in ("queued", "running")
    assert service.http.get(f"/v1/jobs/{id}/trace.svg").status_code == 404


@pytest.mark.parametrize(
    ("pairs", "heights"),
    [
        ([], []),
        ([(0.0, 0.0)], []),
        ([(4.0, 0.0)], [4 * np.finfo(float).eps]),
        ([(1e-300, 1e-300), (1.7e308, 1.7e308), (None, None)], [1e-300, 1.7e308]),
    ],
    ids=["no points", "all zero", "no gap", "diverged"],
)
def test_any_trace_gives_a_picture(pairs, heights):
    points = [
        {"iteration": i, "objective": objective, "gap": gap, "lower_bound": None, "bound": None}
        for i, (objective, gap) in enumerate(pairs)
    ]
    lines = curves(points, "iteration")
    assert [height for _, height in lines.get("gap", ())] == heights
    title = "<script>$x^$</script> & more"
    picture = ElementTree.fromstring(plot(lines, title, "iteration"))
    assert picture.findtext("{*}title") == title
    assert picture.find(".//{*}script") is None


def test_the_page_is_served_under_a_strict_policy(service):
    policy = service.http.get("/").headers["content-security-policy"]
    assert "default-src 'none'" in policy
    assert set(re.findall(r" ([^ ;]+)(?:;|$)", policy)) == {"'none'", "'self'", "'script'"}
    assert "unsafe" not in policy
    tag = service.http.get("/static/js/main.js").headers["etag"]
    assert service.http.get("/static/js/main.js", headers={"If-None-Match": tag}).status_code == 304
    for path in ("nothing.js", "js", "%2e%2e/page.py", "%00"):
        assert service.http.get(f"/static/{path}").status_code == 404, path
