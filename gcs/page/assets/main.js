// Keeps the page up to date. The search is the address's fragment, so that links and
// the back button work.
import { plural, show } from "./dom.js";
import { paintMap } from "./map.js";
import * as sections from "./sections.js";

const period = 1000;
const search = document.getElementById("search");

// poll loads a file while the tab is visible, and returns a function that has it
// loaded again at once.
function poll(address, use, fail) {
  let timer, running;
  async function load() {
    clearTimeout(timer);
    running?.abort();
    if (document.hidden) return;
    const mine = (running = new AbortController());
    try {
      // Unlike the document's own address, this one has no password in it.
      const url = new URL(address(), location.origin + location.pathname);
      const response = await fetch(url, { signal: AbortSignal.any([mine.signal, AbortSignal.timeout(30_000)]) });
      if (response.ok) use(await response.json());
      else fail(response.status === 401 ? "Wrong token" : "No leader");
    } catch (error) {
      if (mine.signal.aborted) return;
      fail("No answer");
      console.warn(error);
    }
    timer = setTimeout(load, period);
  }
  document.addEventListener("visibilitychange", load);
  load();
  return load;
}

function setPulse(text) {
  show("pulse", text);
  document.body.classList.toggle("stale", text !== "Live");
}

function render(view) {
  const { Nodes, Groups, Actors } = view.Counts;
  const searching = search.value.trim() !== "";
  show("counts", [plural(Nodes, "node"), plural(Groups, "group"), plural(Actors, "actor")].join(" · "));
  show("usage", sections.usage(view));
  for (const name of ["queue", "nodes", "groups", "history"]) show(name, sections[name](view, searching));
  paintMap(view.Map ?? []);
  setPulse("Live");
}

function readFragment() {
  try {
    search.value = decodeURIComponent(location.hash.slice(1));
  } catch {
    search.value = location.hash.slice(1); // typed by hand, with a bare %
  }
}

readFragment();
const reload = poll(() => "view.json?q=" + encodeURIComponent(search.value), render, setPulse);
poll(() => "replicas.json", (members) => show("replicas", sections.replicas(members)), () => {});

let typing;
search.addEventListener("input", () => {
  clearTimeout(typing);
  typing = setTimeout(() => {
    history.replaceState(null, "", "#" + encodeURIComponent(search.value));
    reload();
  }, 200);
});
addEventListener("hashchange", () => {
  readFragment();
  scrollTo(0, 0);
  reload();
});
addEventListener("keydown", (event) => {
  if (event.key === "/" && event.target !== search) {
    event.preventDefault();
    search.select();
  }
});
