// Filters, sorts and pages the table. Only one page of rows is ever in the document, and all
// text goes in through textContent. reports/table.py describes the columns.
"use strict";

const SHORT_PAGE = 20;
const LONG_PAGE = 2000;

const byId = (id) => document.getElementById(id);
const columns = JSON.parse(byId("columns").textContent);
const everyRow = [...columns[0].codes.keys()];
const choices = new Map();
let matching = everyRow;
let sort = { column: columns[0], direction: 1 };
let start = 0;
let pageSize = SHORT_PAGE;

function add(parent, tag, text = "", className = "") {
  return parent.appendChild(Object.assign(document.createElement(tag), { textContent: text, className }));
}

function addFilter(column) {
  const select = add(add(byId("filters"), "label", `${column.title} `), "select");
  select.name = column.title;
  select.add(new Option("all", ""));
  column.texts.slice(0, -1).forEach((text, code) => select.add(new Option(text, code)));
  choices.set(column, select);
}

function addHeading(column) {
  const heading = add(byId("rows").tHead.rows[0], "th", "", column.kind);
  add(heading, "button", column.title).addEventListener("click", () => {
    sort = { column, direction: sort.column === column ? -sort.direction : 1 };
    for (const other of heading.parentNode.cells) other.removeAttribute("aria-sort");
    heading.setAttribute("aria-sort", sort.direction > 0 ? "ascending" : "descending");
    select();
  });
}

function select() {
  const chosen = [...choices].filter(([, menu]) => menu.value !== "");
  const wanted = chosen.map(([column, menu]) => [column.codes, Number(menu.value)]);
  const query = byId("search").value.trim().toLowerCase();
  const hits = columns.map((column) => column.texts.map((text) => text.toLowerCase().includes(query)));
  matching = everyRow.filter(
    (row) =>
      wanted.every(([codes, code]) => codes[row] === code) &&
      columns.some((column, k) => hits[k][column.codes[row]]),
  );
  const { codes, texts } = sort.column;
  const rank = (row) => (codes[row] === texts.length - 1 ? texts.length : sort.direction * codes[row]);
  matching.sort((a, b) => rank(a) - rank(b));
  show(0);
}

function show(first) {
  start = first;
  const page = matching.slice(start, start + pageSize);
  const body = document.createElement("tbody");
  for (const row of page) {
    const line = add(body, "tr");
    for (const { kind, texts, codes } of columns) {
      const text = texts[codes[row]];
      add(line, "td", text, kind === "verdict" ? `key ${text}` : kind);
    }
  }
  byId("rows").tBodies[0].replaceWith(body);

  const number = (n) => n.toLocaleString("en");
  const range = page.length ? `Rows ${number(start + 1)}–${number(start + page.length)} of ${number(matching.length)}` : "No rows";
  const filtered = matching.length < everyRow.length ? `, filtered from ${number(everyRow.length)}` : "";
  byId("shown").textContent = range + filtered;
  byId("previous").disabled = start === 0;
  byId("next").disabled = start + pageSize >= matching.length;
  byId("more").disabled = matching.length <= SHORT_PAGE;
  byId("more").textContent = `Show ${number(pageSize === SHORT_PAGE ? Math.min(LONG_PAGE, Math.max(matching.length, SHORT_PAGE)) : SHORT_PAGE)}`;
}

columns.forEach(addHeading);
columns.filter(({ kind }) => kind === "choice" || kind === "verdict").forEach(addFilter);
byId("filters").addEventListener("input", select);
byId("previous").addEventListener("click", () => show(start - pageSize));
byId("next").addEventListener("click", () => show(start + pageSize));
byId("more").addEventListener("click", () => {
  pageSize = pageSize === SHORT_PAGE ? LONG_PAGE : SHORT_PAGE;
  show(0);
});
select();
