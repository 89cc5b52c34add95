// Reads the tree of fields on a kind's page.

const tree = document.querySelector(".tree");

const linkOf = (field) => field.querySelector(":scope > .head > a");
const nameOf = (field) => linkOf(field).textContent;
const branchOf = (field) => field.querySelector(":scope > details");

/** Lists the fields directly below a field, or without one those at the top. */
function fieldsBelow(field) {
  const holder = field ? branchOf(field) : tree;
  return [...(holder?.querySelectorAll(":scope > .field") ?? [])];
}

/** Lists a field's ancestors from the top, and then the field itself. */
function pathTo(field) {
  const path = [];
  for (let step = field; step; step = step.parentElement.closest(".field")) path.unshift(step);
  return path;
}

/** Finds the innermost field at the reading line, if the reader has reached the fields. */
function fieldAtReadingLine() {
  let field = atReadingLine(fieldsBelow(null));
  while (field && branchOf(field)?.open) {
    const inner = atReadingLine(fieldsBelow(field));
    if (!inner) break;
    field = inner;
  }
  return field;
}

/** Says whether any of a field's own text is on screen, not counting the fields below it. */
function isOnScreen(field) {
  const isShown = pathTo(field).slice(0, -1).every((parent) => branchOf(parent).open);
  const end = branchOf(field)?.firstElementChild ?? field;
  return isShown && field.getBoundingClientRect().top < innerHeight && end.getBoundingClientRect().bottom > readingLine();
}
