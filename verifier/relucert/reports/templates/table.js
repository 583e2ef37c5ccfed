// Filters, sorts and pages the tables; table.py describes the columns. Only one page of rows is
// ever in the document. All choices live in the history's state, so Back and reloading keep the
// controls and the rows together.
const LONG_PAGE = 2000;

function setUpTable(root) {
  const name = root.dataset.table;
  const columns = embedded.tables[name];
  const shortPage = name === "steps" ? 10 : 20;
  const everyRow = [...columns[0].codes.keys()];
  const part = (selector) => root.querySelector(selector);
  const initial = { search: "", sort: 0, direction: 1, start: 0, pageSize: shortPage, open: [] };
  let state = initial;

  function change(changes, isStep = true) {
    state = { ...state, ...changes };
    show();
    history[isStep ? "pushState" : "replaceState"]({ ...history.state, [name]: state }, "");
  }

  // A number finds that sample, "row 7" finds that row, and other text is sought in every cell.
  function searched() {
    const query = state.search.trim().toLowerCase();
    const [, word, digits] = query.match(/^(sample|row|)\s*(\d[\d,]*)$/) ?? [];
    const own = digits && columns.find(({ title }) => title === (word === "row" ? "Row" : "Sample"));
    if (own) return (row) => Number(own.texts[own.codes[row]]) === Number(digits.replaceAll(",", ""));
    if (!query) return () => true;
    const hits = columns.map(({ texts }) => texts.map((text) => text.toLowerCase().includes(query)));
    return (row) => columns.some(({ codes }, k) => hits[k][codes[row]]);
  }

  function matchingRows() {
    const chosen = columns.filter(({ title }) => state[title]);
    const { codes, texts } = columns[state.sort];
    const rank = (row) => (codes[row] === texts.length - 1 ? texts.length : state.direction * codes[row]);
    return everyRow
      .filter((row) => chosen.every(({ codes, title }) => codes[row] === Number(state[title])))
      .filter(searched())
      .sort((a, b) => rank(a) - rank(b));
  }

  function addRow(body, row) {
    const line = add(body, "tr");
    for (const { kind, texts, codes } of columns) {
      const text = texts[codes[row]];
      if (kind === "number") addNumber(line, text);
      else if (kind === "witness" && text) addOpener(line, row, text);
      else add(line, "td", text, kind === "verdict" ? `key ${text}` : kind);
    }
  }

  function addOpener(line, row, text) {
    const button = add(add(line, "td", "", "witness"), "button", text);
    function setOpen(isOpen) {
      button.ariaExpanded = isOpen;
      if (line.nextSibling?.className === "opened") line.nextSibling.remove();
      if (!isOpen) return;
      const opened = add(line.parentNode, "tr", "", "opened");
      line.after(opened);
      const cell = Object.assign(add(opened, "td"), { colSpan: columns.length });
      addComparison(cell, "witnesses", row, ["Sample", "Witness"], true);
    }
    button.onclick = () => {
      const wasOpen = state.open.includes(row);
      setOpen(!wasOpen);
      state = { ...state, open: wasOpen ? state.open.filter((other) => other !== row) : [...state.open, row] };
      history.replaceState({ ...history.state, [name]: state }, "");
    };
    setOpen(state.open.includes(row));
  }

  function show() {
    const { start, pageSize } = state;
    const matching = matchingRows();
    const page = matching.slice(start, start + pageSize);
    const body = document.createElement("tbody");
    page.forEach((row) => addRow(body, row));
    part("tbody").replaceWith(body);

    for (const control of part(".filters").querySelectorAll("[name]")) control.value = state[control.name] ?? "";
    headings.forEach((heading, k) => (heading.ariaSort = k !== state.sort ? null : state.direction > 0 ? "ascending" : "descending"));
    const range = page.length ? `Rows ${count(start + 1)}–${count(start + page.length)} of ${count(matching.length)}` : "No rows";
    part(".shown").textContent = range + (matching.length < everyRow.length ? `, filtered from ${count(everyRow.length)}` : "");
    part("[name=previous]").disabled = start === 0;
    part("[name=next]").disabled = start + pageSize >= matching.length;
    part("[name=more]").disabled = matching.length <= shortPage;
    const other = pageSize === shortPage ? Math.min(LONG_PAGE, Math.max(matching.length, shortPage)) : shortPage;
    part("[name=more]").textContent = `Show ${count(other)}`;
  }

  // The headings hold no buttons, which a browser would print on the first page only.
  const headings = columns.map(({ title, kind }, k) => {
    const heading = Object.assign(add(part("thead tr"), "th", title, kind), { tabIndex: 0 });
    heading.onclick = () => change({ sort: k, direction: state.sort === k ? -state.direction : 1, start: 0 });
    heading.onkeydown = ({ key }) => void (key === "Enter" && heading.click());
    return heading;
  });
  for (const { title, texts } of columns.filter(({ kind }) => kind === "choice" || kind === "verdict")) {
    const menu = Object.assign(add(add(part(".filters"), "label", `${title} `), "select"), { name: title, autocomplete: "off" });
    menu.add(new Option("all", ""));
    texts.slice(0, -1).forEach((text, code) => menu.add(new Option(text, code)));
  }
  // Only the first letter of a search is a step for the Back button.
  part(".filters").oninput = ({ target }) => change({ [target.name]: target.value, start: 0 }, target.name !== "search" || !state.search);
  part("[name=previous]").onclick = () => change({ start: state.start - state.pageSize });
  part("[name=next]").onclick = () => change({ start: state.start + state.pageSize });
  part("[name=more]").onclick = () => change({ pageSize: state.pageSize === shortPage ? LONG_PAGE : shortPage, start: 0 });

  function restore() {
    // A report that was written again can have other columns than the state remembers.
    const stored = history.state?.[name];
    state = stored?.shape === shape ? stored : { ...initial, shape };
    show();
  }
  const shape = columns.map(({ title, texts }) => title + texts.length).join();
  addEventListener("popstate", restore);
  restore();
}

document.querySelectorAll("[data-table]").forEach(setUpTable);
