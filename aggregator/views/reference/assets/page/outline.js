// The outline: the names of the fields, opened along the way to the current one. A level is made when first shown.

const outline = document.querySelector(".outline");
const outlineEntries = new Map(); // by field
const openedByHand = new Set();
let outlinePath = [];

function outlineLevel(parent) {
  return element("ul", {}, ...fieldsBelow(parent).map(outlineEntry));
}

function outlineEntry(field) {
  const entry = element("li", {}, element("a", { href: `#${field.id}`, title: nameOf(field) }, nameOf(field)));
  if (branchOf(field)) {
    const toggle = element("button", { type: "button", ariaLabel: `Fields of ${nameOf(field)}`, ariaExpanded: "false" });
    toggle.addEventListener("click", () => {
      const open = toggle.ariaExpanded === "false";
      if (open) openedByHand.add(field);
      else openedByHand.delete(field);
      setOutlineOpen(field, open);
    });
    entry.prepend(toggle);
  }
  outlineEntries.set(field, entry);
  return entry;
}

function setOutlineOpen(field, open) {
  if (!branchOf(field)) return;
  const entry = outlineEntries.get(field);
  entry.firstElementChild.ariaExpanded = String(open);
  if (open && !entry.querySelector("ul")) entry.append(outlineLevel(field));
}

/** Scrolls the outline alone, if the current name is out of view. `scrollIntoView` would move the page too. */
function scrollOutline() {
  const here = outline.querySelector(".here")?.getBoundingClientRect();
  const frame = outline.getBoundingClientRect();
  if (here && (here.top < frame.top || here.bottom > frame.bottom)) outline.scrollTop += here.top - frame.top - frame.height / 3;
}

/** Opens the outline along a path, marks the path's last field, and closes what only the earlier path had opened. */
function showInOutline(path) {
  for (const field of outlinePath) {
    if (!openedByHand.has(field) && field.id !== "spec") setOutlineOpen(field, false);
  }
  for (const field of path) setOutlineOpen(field, true);
  outlinePath = path;
  outline.querySelector(".here")?.classList.remove("here");
  outlineEntries.get(path.at(-1))?.querySelector("a").classList.add("here");
  scrollOutline();
}

function startOutline() {
  outline.append(outlineLevel(null));
  const spec = document.getElementById("spec");
  if (spec) setOutlineOpen(spec, true);
  outline.addEventListener("toggle", scrollOutline);
}
