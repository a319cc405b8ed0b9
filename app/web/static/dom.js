// Building the page. Children are nodes or text, and never markup, so nothing that a user wrote can run.

function build(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
    else if (value === true) node.setAttribute(name, "");
    else if (value !== false && value != null) node.setAttribute(name, value);
  }
  return fill(node, children);
}

export const el = (tag, attributes = {}, ...children) => build(document.createElement(tag), attributes, children);

export const svg = (tag, attributes = {}, ...children) =>
  build(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

export function fill(node, ...children) {
  node.replaceChildren(...children.flat(Infinity).filter((child) => child || child === 0));
  return node;
}

export const button = (text, onclick, attributes = {}) => el("button", { type: "button", onclick, ...attributes }, text);

let idsGiven = 0;

export function labelled(text, control, hint) {
  control.id = `field-${++idsGiven}`;
  if (hint) control.setAttribute("aria-describedby", `${control.id}-hint`);
  const help = hint && el("small", { id: `${control.id}-hint` }, hint.replaceAll("`", ""));
  return el("div", { class: "field" }, el("label", { for: control.id }, text), control, help);
}

export function picture(blob, alt) {
  const release = (event) => URL.revokeObjectURL(event.target.src);
  return el("img", { src: URL.createObjectURL(blob), alt, onload: release });
}

export function save(blob, name) {
  const link = el("a", { href: URL.createObjectURL(blob), download: name });
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}

export const count = (number, noun) => `${number} ${noun}${number === 1 ? "" : noun.endsWith("x") ? "es" : "s"}`;

/** A line that says what is happening, or what went wrong. */
export function statusLine() {
  const node = el("p", { class: "status", role: "status" });
  const say = (text, state = "") => Object.assign(node, { textContent: text, className: `status ${state}` });
  async function during(text, work) {
    say(text, "busy");
    try {
      say((await work()) ?? "");
    } catch (error) {
      if (error.name !== "AbortError") say(error.message, "error");
    }
  }
  return { node, say, during };
}

/** A modal question. Gives whether it was confirmed. */
export function ask(title, confirmText, ...content) {
  const choices = [button("Cancel", () => dialog.close()), el("button", { value: "yes", class: "primary" }, confirmText)];
  const form = el("form", { method: "dialog" }, el("h2", {}, title), content, el("div", { class: "row end" }, choices));
  const dialog = document.body.appendChild(el("dialog", { "aria-label": title }, form));
  dialog.showModal();
  return new Promise((resolve) =>
    dialog.addEventListener("close", () => {
      dialog.remove();
      resolve(dialog.returnValue === "yes");
    }),
  );
}
