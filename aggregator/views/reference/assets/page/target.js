// Shows the field that the address names. If the version lacks it, shows its nearest parent and says so.

/** The field that the address leads to, and the anchor that was asked for. */
let target = {};

/** Follows names from the top as far as there are such fields. */
function followNames(names) {
  const path = [];
  for (const name of names) {
    const next = fieldsBelow(path.at(-1)).find((field) => nameOf(field) === name);
    if (!next) break;
    path.push(next);
  }
  return path;
}

function sayIsAbsent(names, parent) {
  const version = document.querySelector(".versions [aria-current]").firstChild.textContent.trim();
  const words = [`${version} has no field `, element("code", {}, names.join(".")), "."];
  if (parent) words.push(" This is its nearest parent.");
  const notice = element("div", { className: "notice warning absent", role: "alert" }, element("p", {}, ...words));
  (parent ? parent.querySelector(".head") : tree.querySelector("header")).after(notice);
}

/** Marks where the address leads, without moving the page. Gives that element, if it is in the tree. */
function markTarget() {
  tree.querySelector(".current")?.classList.remove("current");
  tree.querySelector(".absent")?.remove();
  const anchor = location.hash.slice(1);
  const exact = document.getElementById(anchor);
  target = {};
  if (!anchor || (exact && !exact.matches(".field"))) return null;
  const names = anchor.split(".").map(fieldName);
  const path = exact ? pathTo(exact) : followNames(names);
  const field = path.at(-1);
  target = { field, anchor };
  if (exact || path.length === names.length) field.classList.add("current");
  else sayIsAbsent(names, field);
  return field ?? tree;
}

/** Opens the way to a field, and brings it into view. */
function reveal(field) {
  for (const step of pathTo(field)) branchOf(step)?.setAttribute("open", "");
  field.scrollIntoView();
  linkOf(field).focus({ preventScroll: true });
  chooseField(field);
}

/** Goes to where the address leads. */
function goToTarget() {
  const found = markTarget();
  if (found === tree) tree.scrollIntoView();
  else if (found) reveal(found);
}
