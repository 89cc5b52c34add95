// Finds the best results of a query. A mask has a bit for each term that is matched, and a result must match all.
// A result names a kind, one of its pages and a field's position there, which is -1 for the kind itself.

const SHOWN = 50;

/** Keeps the best results, and one more than is shown. */
class BestResults {
  #index;
  #results = [];
  #threshold = -Infinity;
  #seen = new Set();

  constructor(index, excluded = []) {
    this.#index = index;
    for (const result of excluded) this.#seen.add(this.#key(result));
  }

  offer(result) {
    if (result.score <= this.#threshold) return;
    const key = this.#key(result);
    if (this.#seen.has(key)) return;
    this.#seen.add(key);
    if (this.#results.push(result) > 4 * SHOWN) this.sorted();
  }

  sorted() {
    this.#results = this.#results.sort((a, b) => b.score - a.score).slice(0, SHOWN + 1);
    if (this.#results.length > SHOWN) this.#threshold = this.#results.at(-1).score;
    return this.#results;
  }

  /** A kind's versions share most fields, and the first version to have one stands for all. */
  #key({ kind, page, field }) {
    return `${kind.pages[0].path}#${this.#index.pathOf(page, field).join(".")}`;
  }
}

/** Says how well a name answers a term: wholly, at its start, inside, or not at all. */
const fit = (name, term) => (name === term ? 3 : name.startsWith(term) ? 2 : name.includes(term) ? 1 : 0);

const allTerms = (query) => 2 ** query.terms.length - 1;

/** Says which terms some names match, and how well. */
function judge(query, names) {
  let mask = 0;
  let score = 0;
  query.names.forEach((term, bit) => {
    let best = 0;
    for (const name of names) best = Math.max(best, fit(name, term));
    if (best) mask |= 1 << bit;
    score += best;
  });
  return { mask, score };
}

/** Judges each distinct name of a field once. The verdicts are by the name's number. */
const judgeFieldNames = (index, query) => index.fieldNames.map((name) => judge(query, [name]));

/** Calls `visit` with each page, and with the mask and the score that all its results start from. */
function eachPage(index, query, visit) {
  for (const kind of index.kinds) {
    const own = judge(query, kind.names);
    for (const page of kind.pages) {
      const anywhere = judge(query, [...kind.names, ...kind.context, page.version]);
      const nearness = (kind.isOpen ? 14 : 0) + (page.isOpen ? 0.5 : 0);
      // Among equals, the kind with the shorter name tends to be the more basic one: Pod before Alertmanager.
      const score = 8 * anywhere.score + 2 * own.score + nearness - kind.name.length / 200;
      visit(kind, page, anywhere.mask, score);
    }
  }
}

/** Ranks a kind itself. Its whole name, even in several words, beats any field; so do several parts of its name. */
function kindResult(query, kind, page, score) {
  const isWholeName = kind.names.includes(query.joined);
  const isSpeltOut = query.terms.length > 1 && judge(query, kind.names).mask === allTerms(query);
  const bonus = isWholeName ? 10_000 : isSpeltOut ? 1000 : 15;
  return { kind, page, field: -1, isWholeName, score: score + bonus };
}

/**
 * Finds what has every term in its kind, group, category, version or path. A field must add something itself,
 * so that a match is not followed by all that lies below it.
 */
function searchNames(index, query) {
  const best = new BestResults(index);
  const everything = allTerms(query);
  const lastTerm = 1 << (query.terms.length - 1);
  const byName = judgeFieldNames(index, query);
  const masks = [];
  const scores = [];
  eachPage(index, query, (kind, page, pageMask, pageScore) => {
    if (pageMask === everything || kind.names.includes(query.joined)) best.offer(kindResult(query, kind, page, pageScore));
    for (let field = 0; field < page.names.length; field++) {
      const parent = page.parents[field];
      const name = byName[page.names[field]];
      const inherited = parent < 0 ? pageMask : masks[parent];
      const adds = name.mask & ~inherited;
      masks[field] = inherited | name.mask;
      scores[field] = (parent < 0 ? pageScore : scores[parent] - 1) + (adds ? 10 * name.score : 0);
      if (masks[field] !== everything || !(adds || name.mask & lastTerm)) continue;
      best.offer({ kind, page, field, score: adds ? scores[field] : Math.min(scores[field], 10) + 5 * name.score });
    }
  });
  return best.sorted();
}

/** Gives a pattern for a term at the start of a word. It begins with the term, which is far faster to scan for. */
const wordStart = (term) => new RegExp(`${literally(term)}(?<![a-z0-9]${literally(term)})`, "i");

/** Gives a pattern for all the terms in a row. */
const phrase = (terms) => new RegExp(terms.map((term) => wordStart(term).source).join("\\W+"), "i");

/** Finds what needs its own description to have every term, leaving out the results that are known already. */
function searchDescriptions(index, query, known) {
  const best = new BestResults(index, known);
  const everything = allTerms(query);
  const patterns = query.terms.map(wordStart);
  const inRow = phrase(query.terms);
  const texts = index.descriptions.texts;
  const byText = texts.map((text) => patterns.reduce((mask, pattern, bit) => (pattern.test(text) ? mask | (1 << bit) : mask), 0));
  const bonuses = texts.map((text, number) => (byText[number] === everything && inRow.test(text) ? 20 : 0));
  const byName = judgeFieldNames(index, query);
  const masks = [];
  const scores = [];
  eachPage(index, query, (kind, page, pageMask, pageScore) => {
    if (!page.described) return;
    const consider = (field, mask, score) => {
      const number = page.described[field + 1];
      if (mask !== everything && (mask | byText[number]) === everything) {
        best.offer({ kind, page, field, score: score + bonuses[number], description: texts[number], unnamed: everything & ~mask });
      }
    };
    consider(-1, pageMask, pageScore);
    for (let field = 0; field < page.names.length; field++) {
      const parent = page.parents[field];
      const name = byName[page.names[field]];
      masks[field] = (parent < 0 ? pageMask : masks[parent]) | name.mask;
      scores[field] = (parent < 0 ? pageScore : scores[parent]) - 1;
      consider(field, masks[field], scores[field] + 10 * name.score);
    }
  });
  return best.sorted();
}
