// Reads what was typed: names, a path, a line of a manifest, or a few words.
"use strict";

const MOST_TERMS = 30; // each has a bit in a mask
const FILLERS = new Set(["a", "an", "and", "for", "in", "is", "of", "on", "or", "the", "to", "with"]);

/** Gives the form in which names are compared, so that `dns-names` finds dnsNames. */
const comparable = (name) => name.toLowerCase().replace(/[-_]/g, "");

/** Gives a query's `terms` as typed, their comparable `names`, and all its words `joined` as in a kind's name. */
function readQuery(text) {
  const words = text
    .toLowerCase()
    .replace(/\[[^\]]*\]?/g, ".") // the index in containers[0]
    .replace(/(^|\s)(kind|apiversion):\s*(?=\S)/g, " ")
    .trim()
    .split(/\s+/);
  const termsIn = (some) => (some.join(" ").match(/[^\s./:,"'`\]]+/g) ?? []).filter(comparable);
  // The last word may be the start of a name, or a field that is really called `to`.
  const meant = words.filter((word, at) => !FILLERS.has(word) || at === words.length - 1);
  const terms = [...new Set(termsIn(meant))].slice(0, MOST_TERMS);
  return { terms, names: terms.map(comparable), joined: comparable(termsIn(words).join("")) };
}

/** Gives the source of a regular expression that matches a text literally. */
const literally = (text) => text.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");
