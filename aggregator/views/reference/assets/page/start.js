// Starts the parts that this page has.

document.documentElement.classList.add("has-scripts");
document.querySelectorAll("[data-copy]").forEach(startCopyButton);

// On a narrow screen the sidebar covers the page, until one of its links is followed.
document.querySelector(".sidebar")?.addEventListener("click", ({ target: clicked, currentTarget: sidebar }) => {
  if (clicked.closest("a")) sidebar.togglePopover(false);
});

if (tree) {
  for (const button of tree.querySelectorAll("[data-open]")) {
    button.addEventListener("click", () => {
      for (const branch of tree.querySelectorAll("details")) branch.open = button.dataset.open === "true";
    });
  }
  startOutline();
  startTrail();
}
startPlace();
