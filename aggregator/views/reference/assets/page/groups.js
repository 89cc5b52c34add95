// The sections of the index and of the page of changes. One that is far from the screen has only an estimated height.

const GROUPS_NEAR_SCREEN = 20;

const allGroups = () => [...document.querySelectorAll(".group")];

/** Gives a group and its neighbours their true heights, or they would shift the page once it has scrolled there. */
function measureAround(group) {
  const groups = allGroups();
  const position = groups.indexOf(group);
  const near = groups.slice(Math.max(0, position - GROUPS_NEAR_SCREEN), position + GROUPS_NEAR_SCREEN);
  for (const one of near) one.classList.add("measured");
}

/** Goes to the group that the address names, if it names one. */
function goToGroup() {
  const group = document.getElementById(location.hash.slice(1));
  if (!group?.matches(".group")) return;
  measureAround(group);
  group.scrollIntoView();
}
