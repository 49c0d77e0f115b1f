// Told apart by people with any common colour blindness (Okabe and Ito).
const COLOURS = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000", "#8c8c8c"];
const LONGEST_NAME = 40;
const AXIS = { automargin: true, fixedrange: true, ticks: "outside", ticklen: 7, tickcolor: "#e2e6eb" };

// The library reads tags in names.
function asText(name) {
  const short = name.length > LONGEST_NAME ? name.slice(0, LONGEST_NAME - 1) + "…" : name;
  return short.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");
}

function draw(element) {
  const chart = JSON.parse(element.dataset.chart);
  const marks = chart.size_marks;
  // As text in UTC, since the library shows numbers in the reader's time zone.
  const position = (x) => (marks ? x : new Date(x).toISOString().slice(0, 19));
  const lines = chart.lines.map((line) => ({
    name: asText(line.name),
    x: line.points.map(([x]) => position(x)),
    y: line.points.map(([, y]) => y),
    text: line.points.map(([, , text]) => `${asText(line.name)}: ${text}`),
    hoverinfo: "text",
    mode: line.points.length > 1 ? "lines" : "markers",
  }));
  const xaxis = marks
    ? { type: "log", title: { text: "Cache size" }, tickvals: marks.map(([x]) => x), ticktext: marks.map(([, text]) => text) }
    : { type: "date" };
  const layout = {
    colorway: COLOURS,
    font: { family: "system-ui, sans-serif" },
    margin: { t: 10, r: 20, b: 10, l: 10 },
    hovermode: "closest",
    hoverdistance: 60,
    showlegend: lines.length > 1,
    legend: { orientation: "h", x: 0, y: 1, yanchor: "bottom" },
    xaxis: { ...AXIS, ...xaxis },
    yaxis: { ...AXIS, tickformat: chart.y_format, ticksuffix: chart.y_suffix, rangemode: "tozero" },
    annotations: chart.peak ? [{ x: position(chart.peak[0]), y: chart.peak[1], text: chart.peak[2], ax: 0, ay: -22 }] : [],
  };
  return Plotly.newPlot(element, lines, layout, { displayModeBar: false, responsive: true });
}

Promise.all([...document.querySelectorAll(".chart")].map(draw)).then(() => document.body.classList.add("drawn"));
