// Shows one result.

const EXCERPT_BEFORE = 40;
const EXCERPT_LENGTH = 140;

/** Splits a text into plain parts and marked terms. `sourceOf` gives the regular expression for a term. */
function marked(text, terms, sourceOf = literally) {
  const any = [...terms].sort((a, b) => b.length - a.length).map(sourceOf);
  return text.split(new RegExp(`(${any.join("|")})`, "i")).map((part, at) => (at % 2 ? element("mark", {}, part) : part));
}

/** Gives the part of a description around the whole phrase, or else around the first term that no name has matched. */
function excerpt({ description, unnamed }, terms) {
  const text = description.replace(/[\s\p{C}]+/gu, " ").replaceAll("`", "");
  const term = terms.find((_, bit) => unnamed & (1 << bit));
  const found = phrase(terms).exec(text) ?? wordStart(term).exec(text);
  const start = text.lastIndexOf(" ", Math.max(0, (found?.index ?? 0) - EXCERPT_BEFORE)) + 1;
  const end = start + EXCERPT_LENGTH;
  return `${start > 1 ? "…" : ""}${text.slice(start, end)}${end < text.length ? "…" : ""}`;
}

function resultLink(index, result, terms) {
  const { kind, page, field } = result;
  const apiVersion = `${kind.group}/${page.version}`;
  const path = index.pathOf(page, field);
  const isField = path.length > 0;
  const href = new URL(`${page.path}.html${isField ? "#" : ""}${path.join(".")}`, siteRoot);
  const title = isField ? path.map(fieldName).join(".") : kind.name;
  const link = element(
    "a",
    { href, tabIndex: -1, role: "option" },
    element("span", { className: isField ? "path" : "kind" }, ...marked(title, terms)),
    element("small", {}, isField ? `${kind.name} · ${apiVersion}` : apiVersion),
  );
  if (result.description) {
    const parts = marked(excerpt(result, terms), terms, (term) => wordStart(term).source);
    link.append(element("small", { className: "excerpt" }, ...parts));
  }
  return link;
}
