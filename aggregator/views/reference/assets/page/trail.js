// Keeps the current field's path in the bar, and points the version switch at that field.
// The current field is the one that the reader last chose, for as long as it is on screen; or else the one being read.

let chosenField = null;
let currentField = null;

function chooseField(field) {
  chosenField = field;
  updateTrail();
}

function updateTrail() {
  if (chosenField && !isOnScreen(chosenField)) chosenField = null;
  const field = chosenField ?? fieldAtReadingLine() ?? null;
  // Where a parent stands in for a field that this version lacks, another version may have the field.
  const anchor = field && field === target.field ? target.anchor : field?.id;
  for (const link of document.querySelectorAll(".versions a[href]")) link.hash = anchor ?? "";
  if (field === currentField) return;
  currentField = field;
  showPath(pathTo(field));
  showInOutline(pathTo(field));
}

function showPath(path) {
  const shown = document.querySelector(".trail .path");
  const parts = path.flatMap((field) => [".", element("a", { href: `#${field.id}` }, nameOf(field))]);
  shown.replaceChildren(...parts.slice(1));
  shown.nextElementSibling.hidden = !path.length;
  shown.scrollLeft = shown.scrollWidth; // of a path that is too long, the end says the most
}

function startTrail() {
  // A phone may have room for only some of the versions.
  const version = document.querySelector(".versions [aria-current]");
  const versions = version.parentElement;
  versions.scrollLeft = version.getBoundingClientRect().right - versions.getBoundingClientRect().right + 4;
  addEventListener("scroll", updateTrail, { passive: true });
  tree.addEventListener("click", (event) => chooseField(event.target.closest(".field")));
  tree.addEventListener("keyup", (event) => event.key === "Tab" && chooseField(event.target.closest(".field")));
}
