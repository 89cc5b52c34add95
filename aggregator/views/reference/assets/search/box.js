// The search box: its keys, and its list of results, which improves as the index arrives.

{
  const box = document.querySelector(".search");
  const input = box.querySelector("input");
  const popup = box.querySelector(".popup");
  const list = box.querySelector("[role=listbox]");
  const status = box.querySelector("[role=status]");

  let selected = 0;
  let isChosenByHand = false;
  let isBestKnown = false;
  let wantsBest = false; // Enter was pressed before the best result was known
  let refresh;

  const index = new SearchIndex(() => {
    // Parts that arrive close together share one search.
    clearTimeout(refresh);
    const isStageOver = index.hasDescriptions || (index.hasNames && !isBestKnown);
    refresh = setTimeout(() => popup.hidden || show(), isStageOver || !list.children.length ? 0 : 200);
  });

  const select = (position) => {
    selected = position;
    [...list.children].forEach((link, at) => link.setAttribute("aria-selected", at === position));
    input.setAttribute("aria-activedescendant", list.children[position]?.id ?? "");
    list.children[position]?.scrollIntoView({ block: "nearest" });
  };

  const setOpen = (open) => {
    popup.hidden = !open;
    wantsBest &&= open;
    input.setAttribute("aria-expanded", open);
  };

  const statusText = (count, isComplete) => {
    if (!isComplete) return index.hasNames ? "Searching descriptions…" : "Searching…";
    if (index.hasFailed) return "Part of the index did not load. Reload the page to try again.";
    if (count > SHOWN) return `The best ${SHOWN} results. Add a kind or a parent field to narrow them.`;
    return `${count || "No"} result${count === 1 ? "" : "s"}`;
  };

  /** Searches what has arrived. Descriptions rank below all names, and so matter only if those leave room. */
  const find = (query) => {
    const named = searchNames(index, query);
    if (!index.hasNames) return { results: named, isComplete: false };
    if (named.length > SHOWN) return { results: named, isComplete: true };
    index.loadDescriptions();
    return { results: [...named, ...searchDescriptions(index, query, named)], isComplete: index.hasDescriptions };
  };

  const show = () => {
    const query = readQuery(input.value);
    setOpen(query.terms.length > 0);
    if (!query.terms.length) return;
    const chosen = isChosenByHand ? list.children[selected]?.href : null;
    const { results, isComplete } = find(query);
    const links = results.slice(0, SHOWN).map((result) => resultLink(index, result, query.terms));
    links.forEach((link, at) => (link.id = `page:result-${at}`));
    list.replaceChildren(...links);
    list.setAttribute("aria-busy", !isComplete);
    select(Math.max(0, links.findIndex((link) => link.href === chosen)));
    status.textContent = statusText(results.length, isComplete);
    const [first] = results;
    isBestKnown = isComplete || Boolean(first && (first.isWholeName || (index.hasNames && !first.description)));
    if (wantsBest && isBestKnown) list.children[selected]?.click();
  };

  input.addEventListener("focus", () => {
    index.loadNames();
    show();
  });
  input.addEventListener("input", () => {
    isChosenByHand = wantsBest = false;
    index.loadNames();
    show();
  });
  input.addEventListener("keydown", (event) => {
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    const count = list.children.length;
    if (event.isComposing) return;
    if (step && popup.hidden) show();
    else if (step && count) {
      isChosenByHand = true;
      wantsBest = false;
      select((selected + step + count) % count);
    } else if (event.key === "Enter" && !popup.hidden) {
      if (isChosenByHand || isBestKnown) list.children[selected]?.click();
      else wantsBest = true;
    } else if (event.key === "Escape" && !popup.hidden) setOpen(false);
    else return;
    event.preventDefault();
  });
  input.addEventListener("blur", () => setOpen(false));
  popup.addEventListener("mousedown", (event) => event.preventDefault()); // keeps the focus, and so the popup
  list.addEventListener("click", (event) => {
    if (event.ctrlKey || event.metaKey) return;
    setOpen(false);
    input.blur();
  });
  document.addEventListener("keydown", (event) => {
    const modified = event.ctrlKey || event.metaKey;
    if (event.key === (modified ? "k" : "/") && event.target !== input) {
      event.preventDefault();
      input.focus();
      input.select();
    }
  });
  // People come to the index to look for something.
  if (document.querySelector(".index")) {
    addEventListener("load", () => requestAnimationFrame(() => setTimeout(() => index.loadNames())));
  }
}
