// Searches and sorts the lists, and opens a row's plots. Without scripts every row is shown.
const FIRST_ROWS = 100; // of a list, as in page.html; laying thousands out would take seconds
const collator = new Intl.Collator(undefined, { numeric: true });
const search = document.getElementById("search");

const lists = [...document.querySelectorAll(".list")].map((section) => ({
  section,
  headings: [...section.querySelectorAll("th")],
  rows: [...section.querySelector("tbody").rows],
  shown: FIRST_ROWS,
}));

// Puts the list's rows in their order, each with its plots if they are open. Print shows them all.
function update(list) {
  const { section, headings, rows } = list, matching = rows.filter((row) => !row.hidden);
  matching.forEach((row, k) => {
    row.classList.toggle("more", k >= list.shown);
    if (k < list.shown) headings.forEach((heading, j) => (row.cells[j].dataset.heading = heading.textContent));
  });
  for (const row of rows.filter((each) => each.plots)) {
    row.after(row.plots);
    row.plots.hidden = row.hidden;
    row.plots.classList.toggle("more", row.classList.contains("more"));
  }
  const button = section.querySelector(".show-more"), rest = matching.length - list.shown;
  button.hidden = rest <= 0;
  button.textContent = `Show more: ${rest.toLocaleString("en")} rows are left`;
  section.hidden = !matching.length;
  section.querySelector("h2 small").textContent =
    (matching.length < rows.length ? `${matching.length.toLocaleString("en")} of ` : "") + rows.length.toLocaleString("en");
}

function fitToScreen() {
  for (const { section } of lists) {
    section.classList.remove("cards");
    section.classList.toggle("cards", section.scrollWidth > section.clientWidth);
  }
}

function togglePlots(button) {
  const row = button.closest("tr");
  button.ariaExpanded = !row.plots;
  if (row.plots) {
    row.plots.remove();
    row.plots = null;
    return;
  }
  const cell = Object.assign(html("td", ""), { colSpan: row.cells.length });
  row.after((row.plots = html("tr", "plots", cell)));
  showCharts(cell, button.dataset.plots);
}

// "<1%" comes before "1%", and "125+" after "125". A range such as "3 to 17" sorts by its start.
function sortKey(text) {
  const [, sign, digits, plus] = text.match(/^([<>]?)(-?[\d.]+(?:e[-+]\d+)?)(?:%|(\+)|,? .*)?$/) ?? [];
  return digits ? [Number(digits), sign === "<" ? -1 : sign || plus ? 1 : 0] : null;
}

function sortBy(list, heading) {
  const sign = heading.ariaSort === "ascending" ? -1 : 1;
  for (const other of list.headings) other.ariaSort = null;
  heading.ariaSort = sign > 0 ? "ascending" : "descending";
  const keyed = list.rows.map((row) => {
    const text = row.cells[heading.cellIndex].textContent;
    return { row, text, key: sortKey(text) };
  });
  const compare = (a, b) => (a.key && b.key ? a.key[0] - b.key[0] || a.key[1] - b.key[1] : collator.compare(a.text, b.text));
  keyed.sort((a, b) => !a.text - !b.text || sign * compare(a, b)); // empty cells go last either way
  list.rows = keyed.map(({ row }) => row);
  const body = list.section.querySelector("tbody");
  body.replaceChildren();
  for (const row of list.rows) body.append(row);
  update(list);
}

// A whole name finds that name alone. A number looks only at names, since every row has numbers.
function filter() {
  const wanted = search.value.trim().toLowerCase(), rows = lists.flatMap((list) => list.rows);
  const has = (cell) => cell.textContent.toLowerCase().includes(wanted);
  const isNamed = (row) => row.cells[0].textContent.toLowerCase() === wanted;
  const isWord = /\p{L}/u.test(wanted);
  const matches = rows.some(isNamed) ? isNamed : (row) => (isWord ? [...row.cells].some(has) : has(row.cells[0]));
  for (const row of rows) row.hidden = !matches(row);
  const found = rows.filter((row) => !row.hidden).length.toLocaleString("en");
  Object.assign(document.getElementById("filter"), {
    hidden: !wanted,
    textContent: `Filtered: only the ${found} of ${rows.length.toLocaleString("en")} rows that match “${search.value.trim()}”.`,
  });
  lists.forEach(update);
  fitToScreen();
}

for (const list of lists) {
  list.section.querySelector("thead").addEventListener("keydown", (event) => {
    if (event.key !== "Enter" && event.key !== " ") return;
    event.preventDefault();
    event.target.click();
  });
  list.section.addEventListener("click", ({ target }) => {
    if (target.matches("[data-plots]")) togglePlots(target);
    else if (target.closest("th")) sortBy(list, target.closest("th"));
    else if (target.matches(".show-more")) {
      list.shown *= 3;
      update(list);
      fitToScreen();
    }
  });
}
if (search) {
  search.addEventListener("input", filter);
  addEventListener("pageshow", filter); // after Back, the list agrees with what the box holds
  addEventListener("resize", fitToScreen);
  fitToScreen();
  document.querySelector("td [data-plots]")?.click(); // the most urgent row starts open
}
const charts = document.getElementById("charts");
if (charts) showCharts(charts, charts.dataset.plots);
addEventListener("beforeprint", () => document.querySelector("details")?.setAttribute("open", ""));
