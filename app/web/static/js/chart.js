// Line charts, drawn by Chart.js on a canvas, where a label can only ever be text.

import { h } from "./dom.js";
import { number } from "./format.js";

export const COLOURS = 10;
const DOTTED_POINTS = 60;
const LONGEST_LABEL = 40;

const style = () => getComputedStyle(document.body);
const colour = (name) => style().getPropertyValue(`--${name}`);
const placed = (value, axis) => (axis.log ? Math.log10(value) : value);
const cut = (text) => (text.length > LONGEST_LABEL ? `${text.slice(0, LONGEST_LABEL)}…` : text);

// A log axis is a linear one over exponents, which keeps its ticks on powers of ten.
function scale({ title, log, reverse, whole }) {
  const callback = (at) => (log && Math.abs(at) > 3 ? `1e${at}` : number(log ? 10 ** at : at, 6));
  return {
    type: "linear",
    reverse,
    title: { display: Boolean(title), text: title },
    grid: { color: colour("line") },
    border: { display: false },
    ticks: { callback, precision: log || whole ? 0 : undefined, maxTicksLimit: 9, maxRotation: 0 },
  };
}

/** A broad line still shows where another runs on top of it. */
function widthOf({ band, broad, label }) {
  if (band) return 0;
  return broad ? 5 : label ? 2 : 1;
}

function dataset(line, index, x, y) {
  const data = line.points
    .filter(([across, up]) => across != null && up != null)
    .map(([across, up, said = up]) => ({ x: placed(across, x), y: placed(up, y), across, said }))
    .filter((point) => Number.isFinite(point.x + point.y));
  const isDotted = line.dots && data.length <= DOTTED_POINTS;
  const ink = colour(line.colour ?? `series-${index % COLOURS}`);
  return {
    data,
    label: line.label && cut(line.label),
    borderColor: line.broad ? `${ink}80` : ink,
    backgroundColor: line.band ? `${ink}26` : ink,
    fill: line.band === "top" && "+1",
    borderWidth: widthOf(line),
    borderDash: line.dashed ? [6, 4] : [],
    pointRadius: isDotted || data.length === 1 ? 2 : 0,
  };
}

/** Upright lines at chosen values of x. */
const marker = {
  id: "marks",
  afterDatasetsDraw({ ctx, chartArea, scales }, _, { at }) {
    ctx.save();
    ctx.strokeStyle = ctx.fillStyle = colour("muted");
    ctx.font = `12px ${style().fontFamily}`;
    ctx.setLineDash([3, 3]);
    at.forEach(([value, label], index) => {
      const x = scales.x.getPixelForValue(value);
      const room = ctx.measureText(label).width + 8;
      // Two labels point away from each other, where the chart's edges allow.
      const isLeft = index % 2 ? x - room > chartArea.left : x + room > chartArea.right;
      ctx.stroke(new Path2D(`M${x} ${chartArea.top}V${chartArea.bottom}`));
      ctx.textAlign = isLeft ? "right" : "left";
      ctx.fillText(label, x + (isLeft ? -5 : 5), chartArea.top + 14 + 16 * index);
    });
    ctx.restore();
  },
};

const plugins = {
  legend: {
    position: "bottom",
    labels: { boxWidth: 18, boxHeight: 0.1, filter: (item) => item.text },
  },
  tooltip: {
    filter: (item) => item.dataset.label,
    callbacks: {
      title: ([item]) =>
        item && `${item.chart.options.scales.x.title.text} ${number(item.raw.across)}`,
      label: (item) => `${item.dataset.label}: ${number(item.raw.said)}`,
    },
  },
};

/**
 * `draw` takes lines of `{label, points}`. A point is `[x, y]`, with a third number where the
 * tooltip should not say y. Points that an axis has no place for are left out.
 */
export function lineChart(description, signal) {
  const canvas = h("canvas", { role: "img", "aria-label": description });
  Object.assign(Chart.defaults, { color: colour("muted"), animation: false });
  Chart.defaults.font.family = style().fontFamily;
  const node = h("div", { class: "chart" }, canvas);
  const chart = new Chart(canvas, { type: "line", plugins: [marker], options: layout({}, {}, []) });
  signal.addEventListener("abort", () => chart.destroy());

  function draw(lines, x, y, marks = []) {
    const hidden = chart.data.datasets.filter((_, index) => !chart.isDatasetVisible(index));
    chart.data.datasets = lines.map((line, index) => dataset(line, index, x, y));
    for (const each of chart.data.datasets)
      each.hidden = hidden.some((old) => old.label === each.label);
    chart.options = layout(x, y, marks);
    chart.update();
  }
  return { node, draw };
}

function layout(x, y, marks) {
  return {
    maintainAspectRatio: false,
    parsing: false,
    interaction: { mode: "nearest", intersect: false },
    scales: { x: { ...scale(x), bounds: x.log ? "data" : "ticks" }, y: scale(y) },
    plugins: { ...plugins, marks: { at: marks.map(([at, label]) => [placed(at, x), label]) } },
  };
}
