// Sorts and filters the table of clips. Only some rows are in the page at a time, which keeps it quick.
const STEP = 200;
const [table, text, place, count, more] = ["clips", "text", "place", "count", "more"].map(id => document.getElementById(id));
const clips = [...table.tBodies[0].rows].map(row => ({
  row,
  texts: [...row.cells].map(cell => [...cell.querySelectorAll("bdi")].map(each => each.textContent).join("\n").toLowerCase()),
  scores: [...row.cells].map(cell => Number(cell.dataset.score)),
}));
let limit = STEP;

function show(rows = STEP) {
  limit = rows;
  const wanted = text.value.trim().toLowerCase(), column = place.selectedIndex - 1;
  const found = clips.filter(({texts}) => (column < 0 ? texts : [texts[column]]).some(each => each.includes(wanted)));
  table.tBodies[0].replaceChildren(...found.slice(0, limit).map(each => each.row));
  count.value = `${found.length.toLocaleString("en")} of ${clips.length.toLocaleString("en")} clips`;
  more.hidden = found.length <= limit;
}

function sort(button) {
  const column = Number(button.dataset.column), order = -Number(button.dataset.order ?? (column ? 1 : -1));
  const score = ({scores}) => scores[column] - (button.dataset.gap === "1" ? scores[2] : 0);
  const byName = new Intl.Collator("en", {numeric: true}).compare;
  clips.sort((one, other) => order * (column ? score(one) - score(other) : byName(one.texts[0], other.texts[0])));
  for (const each of table.querySelectorAll("button")) delete each.dataset.order;
  button.dataset.order = order;
  show();
}

for (const button of table.querySelectorAll("button")) button.addEventListener("click", () => sort(button));
for (const control of [text, place]) control.addEventListener("input", () => show());
more.addEventListener("click", () => show(limit + STEP));
show();
