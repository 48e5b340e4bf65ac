// One function for each section of the page, from a view to elements.
import { h, number, plural, searchFor } from "./dom.js";
import { map } from "./map.js";

const parts = [["used", "used"], ["idle", "reserved, idle"], ["free", "free"]];
const tones = {
  infeasible: "bad", blocked: "warn", waiting: "calm",
  CREATED: "good", RESCHEDULING: "bad", leader: "good", unreachable: "bad", joining: "warn",
  draining: "warn", paused: "warn", failure: "bad", notice: "warn",
};

const quiet = (...content) => h("span.quiet", ...content);
const pill = (word, text = word.toLowerCase()) => h(`span.pill.${tones[word] ?? "plain"}`, text);
const link = (name) => h("a", { href: searchFor(name) }, name);
const heading = (title, ...notes) => h("h2", title, h("span.notes", notes));
const empty = (searching, text) => h("p.empty", searching ? "Nothing matches." : text);
const more = (list, advice = "") => list.More > 0 && h(".more", `and ${number(list.More)} more${advice}`);
const reach = "; search to reach them";

// who names work: "3 × task load".
const who = (m) => [quiet(m.Count > 1 && `${number(m.Count)} × `, m.Kind, " "), link(m.Name)];
const tenants = (list) => [list.Shown.map((m) => h(".tenant", { title: `${m.Name}: ${m.Amounts}` }, who(m))), more(list)];

function bar(amounts) {
  const total = amounts.reduce((a, b) => a + b);
  return h(".bar", parts.map(([name], i) => amounts[i] > 0 && h(`i.${name}`, { style: { flexGrow: (100 * amounts[i]) / total } })));
}

export function usage(view) {
  return view.Usage.map((g) =>
    h(".card.tile",
      h(".row", h("b", g.Resource), quiet(g.Total)),
      bar(g.Parts),
      h(".legend", parts.map(([name, words], i) => h("span", h(`i.${name}`), h("b", g.Words[i]), " ", words)))));
}

export function queue({ Verdicts, Explanations }, searching) {
  const counts = ["infeasible", "blocked", "waiting"].map((v) => Verdicts[v] && pill(v, `${number(Verdicts[v])} ${v}`));
  return [
    heading("Queue", counts),
    Explanations.Shown.length ? Explanations.Shown.map(explanation) : empty(searching, "Nothing is waiting."),
    more(Explanations, reach),
  ];
}

function explanation(e) {
  const detail = (term, lines) => lines?.some(Boolean) && [h("dt", term), h("dd", lines.map((line) => h("", line)))];
  return h(`article.card.explanation.${tones[e.Verdict]}`,
    h(".row", h("h3", who(e.Work), " ", pill(e.Verdict)), quiet(h("code", e.Reason), e.Work.Job && ` · job ${e.Work.Job}`, ` · ${e.Age}`)),
    h("p", e.Cause),
    h("dl",
      detail("Asks for", [e.Work.Amounts]),
      detail("Nodes", e.Nodes?.map((t) => `${number(t.Nodes)} ${t.Why}`)),
      detail("Holders", [...e.Holders.Shown.map((m) => [who(m), `: ${m.Amounts}`]), more(e.Holders)]),
      detail("Try", e.Changes),
      detail("Outlook", [e.Fate])));
}

export function nodes({ Map: bands, Nodes }, searching) {
  if (bands) return [heading("Nodes", quiet("One cell each. Click one, or search, for its devices and tenants.")), map(bands)];
  return [heading("Nodes"), Nodes.Shown.length ? h(".grid", Nodes.Shown.map(node)) : empty(searching, "No node has joined.")];
}

function node(n) {
  const meter = (g) => {
    const title = parts.map(([, words], i) => `${g.Words[i]} ${words}`).join(" · ");
    return [quiet(g.Resource), h(".devices", { title, role: "img", "aria-label": title }, (g.Devices ?? [g.Parts]).map(bar)), quiet(g.Total)];
  };
  return h("article.card.node",
    h(".row", h("h3", link(n.Name)), n.State === "ready" ? quiet(n.Type) : pill(n.State)),
    h(".meters", n.Usage.map(meter)),
    n.Bundles.Shown.map((b) => h(".bundle", h(".tenant", link(b.Group), quiet(` bundle ${b.Index}`)), tenants(b.Tenants))),
    more(n.Bundles, " bundles"),
    tenants(n.Outside));
}

export function groups({ Groups }, searching) {
  return [
    heading("Placement groups"),
    Groups.Shown.length ? Groups.Shown.map(group) : empty(searching, "No group holds room."),
    more(Groups, reach),
  ];
}

function group(g) {
  const row = (b) =>
    h("tr",
      h("td", quiet(`${b.Index}`)), h("td", b.Amounts),
      h("td", b.Node ? link(b.Node) : h("span.pill.bad", "no node")),
      h("td", b.Tenants.Shown.length ? tenants(b.Tenants) : quiet("—")));
  return h("article.card.group",
    h(".row", h("h3", link(g.Work.Name), " ", pill(g.State)), quiet(`${g.Work.Amounts} · ${g.Strategy} · job ${g.Work.Job} · ${g.Age}`)),
    h("table", h("tr", ["Bundle", "Reserves", "Node", "Runs"].map((name) => h("th", name))), g.Bundles.Shown.map(row)),
    more(g.Bundles, " bundles; search for a node or an actor to reach them"));
}

export function history({ History }, searching) {
  const entry = (e) =>
    h(`li.${tones[e.Topic] ?? "plain"}`,
      h("time.quiet", { title: new Date(e.At).toLocaleString() }, new Date(e.At).toLocaleTimeString([], { hourCycle: "h23" })),
      h("", h(".prose", { title: e.Text }, e.Text), more(e, " like it")));
  return [heading("Recent events"), History.Shown.length ? h("ol.card", History.Shown.map(entry)) : empty(searching, "Nothing has happened yet.")];
}

export function replicas({ replicas = [] }) {
  const entry = (r) => h("", h(".row", h("code", r.address), pill(r.role)), r.trouble && h(".more", r.trouble));
  return [heading("Replicas", quiet(replicas.length > 1 && plural(replicas.length, "member"))), h(".card.replicas", replicas.map(entry))];
}
