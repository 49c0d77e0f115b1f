
// As in the style sheet.
const ROWS_WHEN_FOLDED = 15;
const LONG_CELL = 16;
const UNITS = {
  KiB: 2 ** 10, MiB: 2 ** 20, GiB: 2 ** 30, TiB: 2 ** 40, PiB: 2 ** 50, EiB: 2 ** 60,
  kbit: 1e3, Mbit: 1e6, Gbit: 1e9, Tbit: 1e12,
  min: 60, h: 3600, days: 86400,
};
const NAMES = new Intl.Collator("en", { numeric: true });

// Words such as "never full" come after every number.
function numberIn(text) {
  const [, digits, unit] = text.match(/^~?(-?\d[\d,.]*) ?([A-Za-z]*)/) ?? [];
  return digits ? Number(digits.replaceAll(",", "")) * (UNITS[unit] ?? 1) : Infinity;
}

function holdsNames(heading) {
  return heading.cellIndex === 0 && heading.textContent !== "Cache size";
}

function sortBy(table, heading) {
  const direction = heading.ariaSort === "ascending" ? -1 : 1;
  for (const other of heading.parentNode.cells) other.ariaSort = null;
  heading.ariaSort = direction > 0 ? "ascending" : "descending";
  const keyed = [...table.tBodies[0].rows].map((row) => {
    const text = row.cells[heading.cellIndex].textContent;
    return { row, text, number: holdsNames(heading) ? 0 : numberIn(text) };
  });
  keyed.sort((a, b) => direction * (a.number - b.number || NAMES.compare(a.text, b.text)));
  table.tBodies[0].replaceChildren(...keyed.map(({ row }) => row));
}

// A spreadsheet would run a name that starts like a formula, and turn 007 or 1-2 into something else.
function asCsv(table) {
  const hasNames = holdsNames(table.rows[0].cells[0]);
  const field = (cell) => {
    const text = cell.textContent;
    const isName = cell.tagName === "TH" || (hasNames && cell.cellIndex === 0);
    const mark = isName && /^\s*[-=+@\d.]/.test(text) ? "'" : "";
    return `"${mark}${text.replaceAll('"', '""')}"`;
  };
  return "\ufeff" + [...table.rows].map((row) => [...row.cells].map(field).join(",") + "\r\n").join("");
}

function download(table) {
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob([asCsv(table)], { type: "text/csv" }));
  link.download = `${table.closest("section").querySelector("h2").textContent.slice(0, 80)}.csv`;
  link.click();
}

function fold(table, actions) {
  const button = document.createElement("button");
  const toggle = () => {
    const isFolded = table.classList.toggle("folded");
    button.ariaExpanded = String(!isFolded);
    button.textContent = isFolded ? `Show all ${table.tBodies[0].rows.length.toLocaleString("en")} rows` : "Show fewer rows";
  };
  button.addEventListener("click", toggle);
  actions.prepend(button);
  toggle();
}

for (const table of document.querySelectorAll("table:not(.text)")) {
  const actions = table.nextElementSibling;
  actions.querySelector(".download").addEventListener("click", () => download(table));
  for (const heading of table.tHead.rows[0].cells) {
    heading.firstChild.addEventListener("click", () => sortBy(table, heading));
  }
  const figures = [...table.querySelectorAll("td + td")];
  table.classList.toggle("has-long-cells", figures.some((cell) => cell.textContent.length > LONG_CELL));
  if (table.tBodies[0].rows.length > ROWS_WHEN_FOLDED) fold(table, actions);
}
