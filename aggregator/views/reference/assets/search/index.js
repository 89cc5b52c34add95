// Loads the search index: the kinds first, then the names of fields in parts, and descriptions only when asked.

const siteRoot = new URL("..", document.currentScript.src);

/** Numbers distinct texts, so that a query tests each of them once. */
class Numbering {
  texts = [];
  #numbers = new Map();

  numberOf(text) {
    let number = this.#numbers.get(text);
    if (number === undefined) this.#numbers.set(text, (number = this.texts.push(text) - 1));
    return number;
  }
}

class SearchIndex {
  /** Each with its pages. A page lists its fields in reading order, as numbers of names and positions of parents. */
  kinds = [];
  segments = new Numbering();
  descriptions = new Numbering();
  hasNames = false;
  hasDescriptions = false;
  hasFailed = false;
  #pages = new Map();
  #comparableNames = [];
  #parts = [];
  #started = new Set();
  #onChange;

  constructor(onChange) {
    this.#onChange = onChange;
    document.addEventListener("search-index", ({ detail }) => {
      this.#parts = detail.parts ?? this.#parts;
      for (const entry of detail.kinds ?? []) this.#addKind(...entry);
      for (const entry of detail.outlines?.flat() ?? []) this.#addOutline(...entry);
      if (detail.descriptions) this.#addDescriptions(...detail.descriptions);
    });
  }

  /** The names of fields in the form in which they are compared, by number. */
  get fieldNames() {
    const known = this.#comparableNames;
    for (const segment of this.segments.texts.slice(known.length)) known.push(comparable(fieldName(segment)));
    return known;
  }

  /** Lists the anchor segments on the way to a page's field. For -1, the kind itself, there are none. */
  pathOf(page, field) {
    const path = [];
    for (let step = field; step >= 0; step = page.parents[step]) path.unshift(this.segments.texts[page.names[step]]);
    return path;
  }

  async loadNames() {
    if (!this.#start("names")) return;
    await this.#load("kinds");
    await Promise.all(this.#parts.map((part) => this.#load(`fields-${part}`)));
    this.hasNames = true;
    this.#onChange();
  }

  async loadDescriptions() {
    if (!this.#start("descriptions")) return;
    // Two at a time: the server renders one while the other is read, and is still free for the page that opens next.
    const pending = [...this.#parts];
    const loadInTurn = async () => {
      while (pending.length) await this.#load(`descriptions-${pending.shift()}`);
    };
    await Promise.all([loadInTurn(), loadInTurn()]);
    this.hasDescriptions = true;
    this.#onChange();
  }

  /** Says whether this is the first call for that stage. */
  #start(stage) {
    const isFirst = !this.#started.has(stage);
    this.#started.add(stage);
    return isFirst;
  }

  #load(name) {
    return new Promise((resolve) => {
      const script = element("script", { src: new URL(`search/${name}.js`, siteRoot) });
      script.onload = script.onerror = (event) => {
        this.hasFailed ||= event.type === "error";
        this.#onChange();
        resolve();
      };
      document.head.append(script);
    });
  }

  #addKind(name, group, aliases, categories, paths) {
    const openPath = location.pathname.slice(siteRoot.pathname.length).replace(/\.html$/, "");
    const pages = paths.map((path) => ({ path, version: path.split("/")[1], isOpen: path === openPath, names: [], parents: [] }));
    const names = [name, ...aliases].map(comparable);
    const context = [...group.split("."), ...categories].map(comparable);
    this.kinds.push({ name, group, names, context, isOpen: paths.includes(openPath), pages });
    for (const page of pages) this.#pages.set(page.path, page);
  }

  /** Reads `spec(filters(name) mount) status`. */
  #addOutline(path, outline) {
    const page = this.#pages.get(path);
    if (!page) return;
    const parents = [-1];
    for (const token of outline.match(/[()]|[^() ]+/g) ?? []) {
      if (token === "(") parents.push(page.names.length - 1);
      else if (token === ")") parents.pop();
      else {
        page.names.push(this.segments.numberOf(token));
        page.parents.push(parents.at(-1));
      }
    }
  }

  /** A page's `described` has the number of the kind's description, and then that of each field's. */
  #addDescriptions(texts, pages) {
    const numbers = texts.map((text) => this.descriptions.numberOf(text));
    for (const [path, own] of pages) {
      const page = this.#pages.get(path);
      // On a server, the CRD may have changed since its names were loaded.
      if (own.length - 1 === page?.names.length) page.described = own.map((number) => numbers[number]);
    }
  }
}
