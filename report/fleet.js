// Sorting and searching the fleet's tables. Without scripts the page still shows everything.
const collator = new Intl.Collator(undefined, { numeric: true });

for (const header of document.querySelectorAll(".units th")) {
  header.addEventListener("click", () => {
    const table = header.closest("table");
    const sign = header.ariaSort === "ascending" ? -1 : 1;
    for (const other of table.tHead.rows[0].cells) other.ariaSort = null;
    header.ariaSort = sign > 0 ? "ascending" : "descending";
    const keyed = [...table.tBodies[0].rows].map((row) => {
      const cell = row.cells[header.cellIndex];
      return { row, key: cell.dataset.key ?? cell.textContent, numeric: "key" in cell.dataset };
    });
    // Empty cells go last in either direction.
    keyed.sort((a, b) =>
      !a.key - !b.key || sign * (a.numeric ? a.key - b.key : collator.compare(a.key, b.key)));
    const sorted = document.createElement("tbody");
    const unsorted = table.tBodies[0];
    unsorted.replaceChildren();
    for (const { row } of keyed) sorted.append(row);
    unsorted.replaceWith(sorted);
  });
}

document.querySelector("#search").addEventListener("input", (event) => {
  const wanted = event.target.value.trim().toLowerCase();
  for (const group of document.querySelectorAll(".group")) {
    let found = 0;
    for (const row of group.querySelector("tbody").rows) {
      row.hidden = ![...row.cells].some((cell) => cell.textContent.toLowerCase().includes(wanted));
      found += !row.hidden;
    }
    group.querySelector("summary span").textContent = found;
    group.open = Boolean(wanted && found);
  }
});
