// Helpers for all the scripts. Without scripts, the pages lack only the search and some conveniences.
"use strict";

/** Makes an element. Children that are strings become text, never markup. */
function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

/** Undoes a field's encoding in an anchor. */
function fieldName(segment) {
  try {
    return segment === "~" ? '""' : decodeURIComponent(segment.replaceAll("~", "%"));
  } catch {
    return segment;
  }
}

/** The height in the window at which a reader is taken to read: just below where a link puts its target. */
function readingLine() {
  return document.querySelector(".bar").getBoundingClientRect().bottom + 24;
}

/** Of elements that lie one below another, finds the last that starts above the reading line. */
function atReadingLine(elements) {
  const line = readingLine();
  return elements.findLast((one) => one.getBoundingClientRect().top <= line);
}
