// The map of a large cluster: a canvas for each node type, with a cell for each node.
import { h, number, plural, searchFor } from "./dom.js";

const tip = document.getElementById("tip");
const section = document.getElementById("nodes");
const layouts = new WeakMap(); // by canvas
let painted = [];
let chosen; // the resource that the user has picked, if any

// A band shows the chosen resource, or else its accelerator, or else its CPUs.
function resourceOf(band) {
  const names = Object.keys(band.Shares);
  return [chosen, names.find((name) => name !== "CPU" && name !== "memory"), "CPU", ...names].find((name) => names.includes(name));
}

export function map(bands) {
  return h(".card.map", bands.map((band) => [
    h(".row",
      h("span", h("b", band.Type || "nodes"), " ", h("span.quiet", plural(band.Names.length + band.More, "node"), band.More > 0 && `, ${number(band.More)} not shown`)),
      h("span", Object.keys(band.Shares).map((name) => h("button", { value: name, "aria-pressed": name === resourceOf(band) }, name)))),
    h("canvas", { role: "img", "aria-label": "A cell for each node" }),
  ]));
}

export function paintMap(bands) {
  painted = bands;
  const cells = bands.reduce((sum, band) => sum + band.Names.length, 0);
  section.querySelectorAll("canvas").forEach((canvas, i) => {
    const width = canvas.clientWidth;
    const pitch = Math.max(6, Math.min(24, Math.floor(Math.sqrt((width * 520) / cells))));
    const shares = Uint8Array.from(atob(bands[i].Shares[resourceOf(bands[i])] ?? ""), (c) => c.charCodeAt(0));
    layouts.set(canvas, { band: bands[i], shares, pitch, columns: Math.max(1, Math.floor(width / pitch)) });
    paint(canvas, layouts.get(canvas));
  });
}

function paint(canvas, { band, shares, pitch, columns }) {
  const height = Math.ceil(band.Names.length / columns) * pitch;
  canvas.style.height = `${height}px`;
  canvas.width = canvas.clientWidth * devicePixelRatio;
  canvas.height = height * devicePixelRatio;
  const pen = canvas.getContext("2d");
  pen.scale(devicePixelRatio, devicePixelRatio);
  const side = pitch - (pitch > 12 ? 3 : 1);
  const away = new Set(band.Away);
  // Each layer is the share of a cell, from its foot, that has one colour.
  const layers = {
    free: () => 100,
    idle: (i) => shares[2 * i] + shares[2 * i + 1],
    used: (i) => shares[2 * i],
    quiet: (i) => (away.has(i) ? 100 : 0),
  };
  for (const [colour, share] of Object.entries(layers)) {
    pen.fillStyle = getComputedStyle(canvas).getPropertyValue(`--${colour}`);
    band.Names.forEach((_, i) => {
      const filled = Math.min(side, Math.ceil((side * share(i)) / 100));
      if (filled > 0) pen.fillRect((i % columns) * pitch, Math.floor(i / columns) * pitch + side - filled, side, filled);
    });
  }
}

function cellAt({ target, offsetX, offsetY }) {
  if (!layouts.has(target)) return;
  const { band, shares, pitch, columns } = layouts.get(target);
  const column = Math.floor(offsetX / pitch);
  const i = Math.floor(offsetY / pitch) * columns + column;
  if (column >= columns || !band.Names[i]) return;
  const state = band.Away?.includes(i) ? "takes no work" : `${resourceOf(band)} ${shares[2 * i] ?? 0}% used, ${shares[2 * i + 1] ?? 0}% reserved but idle`;
  return { name: band.Names[i], state };
}

section.addEventListener("pointermove", (event) => {
  const cell = cellAt(event);
  tip.hidden = !cell;
  if (!cell) return;
  tip.textContent = `${cell.name} · ${cell.state}`;
  tip.style.left = `${Math.max(0, Math.min(event.clientX + 12, innerWidth - tip.offsetWidth - 24))}px`;
  tip.style.top = `${event.clientY + 16}px`;
});
section.addEventListener("pointerleave", () => (tip.hidden = true));
section.addEventListener("click", (event) => {
  const cell = cellAt(event);
  if (cell) {
    tip.hidden = true;
    location.hash = searchFor(cell.name);
  } else if (event.target.matches("button")) {
    chosen = event.target.value;
    section.querySelector(".map").replaceWith(map(painted));
    paintMap(painted);
  }
});
addEventListener("resize", () => paintMap(painted));
