// Told apart by people with any common colour blindness (after Okabe and Ito), on white and on black.
const COLOURS = ["#1a85c8", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#8f6bd0", "#8c8c8c"];
const LONGEST_NAME = 32;
const MOST_MARKERS = 31;
const AXIS = { automargin: true, fixedrange: true, ticks: "outside", ticklen: 7 };

// The library reads tags in names.
function asText(name) {
  const short = name.length > LONGEST_NAME ? name.slice(0, LONGEST_NAME - 1) + "…" : name;
  return short.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");
}

// As text in UTC, since the library shows numbers in the reader's time zone.
function asTime(milliseconds) {
  return new Date(milliseconds).toISOString().slice(0, 19);
}

async function plot(element, lines, xaxis, yaxis, annotations = []) {
  const isNew = !element.data;
  const layout = {
    colorway: COLOURS,
    font: { family: "system-ui, sans-serif" },
    paper_bgcolor: "rgba(0,0,0,0)",
    plot_bgcolor: "rgba(0,0,0,0)",
    margin: { t: 10, r: 20, b: 10, l: 10 },
    // Otherwise a swipe on a chart would not scroll the page.
    dragmode: false,
    hovermode: "closest",
    hoverdistance: 60,
    showlegend: lines.length > 1,
    legend: { orientation: "h", x: 0, y: 1, yanchor: "bottom" },
    xaxis: { ...AXIS, ...xaxis },
    yaxis: { ...AXIS, rangemode: "tozero", ...yaxis },
    annotations,
  };
  await Plotly.react(element, lines, layout, { displayModeBar: false, responsive: true });
  if (isNew) {
    element.setAttribute("role", "img");
    element.setAttribute("aria-label", element.previousElementSibling.textContent);
    element.on("plotly_afterplot", () => makeScalable(element));
    makeScalable(element);
  }
}

function makeScalable(element) {
  for (const svg of element.querySelectorAll(".main-svg")) {
    svg.setAttribute("viewBox", `0 0 ${svg.getAttribute("width")} ${svg.getAttribute("height")}`);
  }
}

function drawChart(element) {
  const chart = JSON.parse(element.dataset.chart);
  const marks = chart.size_marks;
  const position = (x) => (marks ? x : asTime(x));
  const lines = chart.lines.map((line) => ({
    name: asText(line.name),
    x: line.points.map(([x]) => position(x)),
    y: line.points.map(([, y]) => y),
    text: line.points.map(([, , text]) => `${asText(line.name)}: ${text}`),
    hoverinfo: "text",
    mode: marks && line.points.length > 1 || line.points.length > MOST_MARKERS ? "lines" : "lines+markers",
  }));
  const xaxis = marks
    ? { type: "log", title: { text: "Cache size" }, tickvals: marks.map(([x]) => x), ticktext: marks.map(([, text]) => text) }
    : { type: "date" };
  const peak = chart.peak ? [{ x: position(chart.peak[0]), y: chart.peak[1], text: chart.peak[2], ax: 0, ay: -22, arrowcolor: COLOURS[7] }] : [];
  return plot(element, lines, xaxis, { tickformat: chart.y_format, ticksuffix: chart.y_suffix }, peak);
}

// One at a time, so that the page can be read and scrolled meanwhile.
async function drawAll() {
  for (const element of document.querySelectorAll(".chart[data-chart]")) {
    await new Promise((resume) => setTimeout(resume));
    await drawChart(element);
  }
  document.body.classList.add("drawn");
}

drawAll();
