// A plain link would load the whole app again. Streamlit redraws in place when the history
// changes, so links to our own pages go through the history. Each entry keeps the reader's place:
// how far the page and its lists are scrolled, and which folds are open.
const all = (selector) => [...document.querySelectorAll(selector)];
const [PAGE, LISTS, FOLDS] = ['[data-testid="stMain"]', ".ts .tall", ".ts details"];
const currentPlace = () => ({
  top: all(PAGE)[0].scrollTop,
  lists: all(LISTS).map((list) => list.scrollTop),
  folds: all(FOLDS).map((fold) => fold.open),
});

// A page arrives in parts, so its place is held until the reader moves.
let held = {};
const hold = () => {
  if (!held) return;
  all(FOLDS).forEach((fold, index) => held.folds?.[index] && (fold.open = true));
  all(LISTS).forEach((list, index) => {
    const picked = list.querySelector(".picked")?.getBoundingClientRect();
    const below = picked ? picked.top - list.getBoundingClientRect().top : 0;
    list.scrollTop = held.lists?.[index] ?? list.scrollTop + below - list.clientHeight / 3;
  });
  if (held.top !== undefined) all(PAGE)[0]?.scrollTo(0, held.top);
};
new MutationObserver(hold).observe(document.body, { childList: true, subtree: true });
for (const type of ["wheel", "pointerdown", "keydown"]) {
  addEventListener(type, () => (held = null), true);
}
addEventListener("popstate", (event) => {
  held = event.state ?? {};
  hold();
});

// The pause lets a box that has just lost the focus send its text first, so that the link wins.
const visit = (address, state) =>
  setTimeout(() => {
    if (address !== location.href) history.pushState(state, "", address);
    dispatchEvent(new PopStateEvent("popstate", { state }));
  }, 50);

addEventListener("click", () => history.replaceState(currentPlace(), ""), true);
addEventListener("click", (event) => {
  const link = event.target.closest?.(".ts a[href]");
  if (!link || event.button || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  visit(link.href, link.matches(".stay, .lift") ? { lists: currentPlace().lists } : { top: 0 });
  if (link.matches(".lift")) link.closest(".ts").scrollIntoView({ behavior: "smooth" });
  if (link.matches(".opens")) {
    all(".ts .opened")[0]?.scrollIntoView({ behavior: "smooth", block: "nearest" });
  }
});
addEventListener("submit", (event) => {
  if (!event.target.matches(".ts form")) return;
  event.preventDefault();
  visit(`${event.target.action}?${new URLSearchParams(new FormData(event.target))}`, { top: 0 });
});
