// Brings a reader back to the same place after a reload, or after going back or forward.
// The browser's own way counts pixels, which mean another place once branches have closed or a CRD has changed.

/** Names this entry of the browser's history, in the tab's storage. */
let historyEntry;

const allBranches = () => [...document.querySelectorAll("main details")];
const branchName = (branch) => branch.id || branch.parentElement.id;

function rememberPlace() {
  const landmark = tree ? fieldAtReadingLine() : atReadingLine(allGroups());
  const place = {
    open: allBranches().filter((branch) => branch.open).map(branchName),
    landmark: landmark?.id,
    top: landmark?.getBoundingClientRect().top,
    chosen: chosenField?.id,
    scrollY,
  };
  try {
    sessionStorage.setItem(historyEntry, JSON.stringify(place));
  } catch {
    // The storage is full or forbidden, and so the address alone will decide.
  }
}

function rememberedPlace() {
  try {
    return JSON.parse(sessionStorage.getItem(historyEntry));
  } catch {
    return null;
  }
}

function returnTo(place) {
  const open = new Set(place.open);
  for (const branch of allBranches()) branch.open = open.has(branchName(branch));
  if (tree) markTarget();
  const landmark = document.getElementById(place.landmark ?? "");
  if (landmark && !tree) measureAround(landmark);
  scrollTo(0, landmark ? scrollY + landmark.getBoundingClientRect().top - place.top : place.scrollY);
  if (tree) chooseField(document.getElementById(place.chosen ?? ""));
}

function followAddress() {
  if (tree) goToTarget();
  else goToGroup();
}

function enterHistoryEntry() {
  if (!history.state?.entry) history.replaceState({ entry: `place:${Date.now()}:${Math.random()}` }, "");
  historyEntry = history.state.entry;
}

function arrive() {
  enterHistoryEntry();
  const place = rememberedPlace();
  // With every branch closed there is no place to lose, and the address says more.
  const isAllClosed = tree && location.hash && !place?.open.length && tree.querySelector("details");
  if (place && !isAllClosed) returnTo(place);
  else followAddress();
}

function startPlace() {
  history.scrollRestoration = "manual";
  addEventListener("pagehide", rememberPlace);
  addEventListener("hashchange", arrive);
  // On going back or forward within the page, which has not moved yet.
  addEventListener("popstate", ({ state }) => state && state.entry !== historyEntry && rememberPlace());
  addEventListener("click", (event) => {
    const link = event.target.closest("a[href]");
    if (link) rememberPlace();
    // A link to the present address causes no `hashchange`.
    if (link?.hash && link.href === location.href) {
      setTimeout(() => {
        enterHistoryEntry();
        followAddress();
      });
    }
  });
  arrive();
}
