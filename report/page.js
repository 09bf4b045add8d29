"use strict";
// Sorts and filters the table of rules. The plot has one dot for each row, in the same order.
const section = document.getElementById("rules");
if (section) {
  const body = section.querySelector("tbody");
  const search = section.querySelector("input");
  const choices = [...section.querySelectorAll(".controls button")];
  const headings = [...section.querySelectorAll("th")];
  const dots = document.querySelectorAll("circle");
  const rules = [...body.rows].map((row, n) => ({
    row,
    dot: dots[n],
    text: `${row.cells[0].textContent} ${row.cells[1].textContent}`.toLowerCase(),
    keys: [...row.cells].map((cell) => Number(cell.dataset.key)),
  }));
  let chosen = "";

  function filter() {
    const words = search.value.toLowerCase().split(/\s+/).filter((word) => word !== "&");
    for (const { row, dot, text } of rules) {
      const inClass = chosen === "" || row.dataset.class === chosen;
      row.hidden = !(inClass && words.every((word) => text.includes(word)));
      dot.classList.toggle("off", row.hidden);
    }
    const shown = rules.filter(({ row }) => !row.hidden).length;
    section.querySelector("output").textContent = `${shown} of ${rules.length}`;
  }

  function arrange(compare) {
    body.append(...[...rules].sort(compare).map(({ row }) => row));
  }

  function sortBy(column) {
    const was = headings[column].getAttribute("aria-sort");
    const rising = was ? was === "descending" : column < 2;
    for (const heading of headings) heading.removeAttribute("aria-sort");
    headings[column].setAttribute("aria-sort", rising ? "ascending" : "descending");
    arrange((a, b) => (a.keys[column] - b.keys[column]) * (rising ? 1 : -1));
  }

  search.addEventListener("input", filter);
  headings.forEach((heading, column) => heading.addEventListener("click", () => sortBy(column)));
  for (const choice of choices) {
    choice.addEventListener("click", () => {
      chosen = choice.dataset.class;
      for (const other of choices) other.setAttribute("aria-pressed", other === choice);
      filter();
    });
  }
  for (const { row, dot } of rules) {
    row.addEventListener("mouseenter", () => dot.classList.add("lit"));
    row.addEventListener("mouseleave", () => dot.classList.remove("lit"));
  }
  // Each class's best rule comes first, so that a rare class is not buried under a common one.
  arrange((a, b) => a.row.dataset.rank - b.row.dataset.rank);
  filter();
}
