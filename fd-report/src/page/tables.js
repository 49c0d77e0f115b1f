
// As in the style sheet.
const ROWS_WHEN_FOLDED = 15;
const NAMES = new Intl.Collator("en", { numeric: true });

function cellsOf(table, column) {
  return [...table.tBodies[0].rows].map((row) => row.cells[column]);
}

// A figure that is known only by its ends sorts by the lower.
function numberOf(cell) {
  return cell.dataset.value ?? cell.dataset.low;
}

// A cell with nothing to sort by, such as "never full" among numbers, comes last in either direction.
function sortBy(table, heading) {
  const direction = heading.ariaSort === "ascending" ? -1 : 1;
  for (const other of heading.parentNode.cells) other.ariaSort = null;
  heading.ariaSort = direction > 0 ? "ascending" : "descending";
  const cells = cellsOf(table, heading.cellIndex);
  const hasNumbers = cells.some(numberOf);
  const isEmpty = (cell) => (hasNumbers ? !numberOf(cell) : ["", "-"].includes(cell.textContent));
  const compare = (a, b) => (hasNumbers && numberOf(a) - numberOf(b)) || NAMES.compare(a.textContent, b.textContent);
  cells.sort((a, b) => isEmpty(a) - isEmpty(b) || direction * compare(a, b));
  table.tBodies[0].replaceChildren(...cells.map((cell) => cell.parentNode));
}

// A spreadsheet would run a text that starts like a formula, and turn 007 or 1-2 into something else.
function asField(text) {
  const mark = /^\s*[-=+@\d.]/.test(text) ? "'" : "";
  return `"${mark}${text.replaceAll('"', '""')}"`;
}

// Each is a heading and its fields. A column of figures gives plain numbers, and two more columns for any intervals.
function csvColumns(table, heading) {
  const cells = cellsOf(table, heading.cellIndex);
  const name = heading.textContent;
  if (!cells.some(numberOf)) {
    return [[asField(name), ...cells.map((cell) => (cell.textContent === "-" && cell.cellIndex > 0 ? "" : asField(cell.textContent)))]];
  }
  const unit = heading.dataset.unit && ` (${heading.dataset.unit})`;
  const column = (key, suffix) => [asField(name + suffix + unit), ...cells.map((cell) => (cell.dataset[key] ? Number(cell.dataset[key]) : ""))];
  const ends = cells.some((cell) => cell.dataset.low) ? [column("low", ", low"), column("high", ", high")] : [];
  return [column("value", ""), ...ends];
}

// It leaves a total out, which a spreadsheet would count twice.
function asCsv(table) {
  const columns = [...table.tHead.rows[0].cells].flatMap((heading) => csvColumns(table, heading));
  return "\ufeff" + columns[0].map((_, row) => columns.map((column) => column[row]).join(",") + "\r\n").join("");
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
    return isFolded;
  };
  button.addEventListener("click", () => {
    const top = button.getBoundingClientRect().top;
    // The rows that go are above the button, so the page would jump far past the table.
    if (toggle()) scrollBy(0, button.getBoundingClientRect().top - top);
  });
  actions.prepend(button);
  toggle();
}

for (const table of document.querySelectorAll("table:not(.text)")) {
  const actions = table.nextElementSibling;
  actions.querySelector(".download").addEventListener("click", () => download(table));
  for (const heading of table.tHead.rows[0].cells) {
    heading.firstChild.addEventListener("click", () => sortBy(table, heading));
  }
  if (table.tBodies[0].rows.length > ROWS_WHEN_FOLDED) fold(table, actions);
}
