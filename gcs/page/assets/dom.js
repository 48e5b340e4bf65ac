// Building and updating elements. Strings only ever become text nodes.

// h("a.name", {href}, "text", child) makes an element. Children that are false or
// empty are left out.
export function h(spec, ...children) {
  const [tag, ...classes] = spec.split(".");
  const element = document.createElement(tag || "div");
  if (classes.length) element.className = classes.join(" ");
  if (children[0]?.constructor === Object) {
    const { style = {}, ...attributes } = children.shift();
    Object.assign(element.style, style);
    for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  }
  element.append(...children.flat(Infinity).filter(Boolean));
  return element;
}

// show makes a section's content that of children. It touches only what differs, so
// that a selection, the focus and the scroll position outlive an update.
export function show(id, ...children) {
  patchChildren(document.getElementById(id), h("", ...children));
}

function patchChildren(old, fresh) {
  const wanted = [...fresh.childNodes];
  while (old.childNodes.length > wanted.length) old.lastChild.remove();
  wanted.forEach((child, i) => (i < old.childNodes.length ? patch(old.childNodes[i], child) : old.append(child)));
}

function patch(old, fresh) {
  if (old.nodeName === "CANVAS" && fresh.nodeName === "CANVAS") return; // its painter sizes it
  if (old.cloneNode().isEqualNode(fresh.cloneNode())) patchChildren(old, fresh);
  else old.replaceWith(fresh);
}

export const number = (n) => n.toLocaleString("en");
export const plural = (n, noun) => `${number(n)} ${noun}${n === 1 ? "" : "s"}`;

// searchFor returns the address of the search for one whole name.
export const searchFor = (name) => "#" + encodeURIComponent(`"${name}"`);
