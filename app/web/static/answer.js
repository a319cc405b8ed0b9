// Below the image: the answer's JSON and the call that gave it.

import { button, el, fill, save } from "./dom.js";
import { asCurl, asPython, savedAs } from "./snippets.js";

const MOST_SHOWN_ITEMS = 50;

/** Long lists are cut, and small objects kept on one line. */
function readable(value, indent = "") {
  if (typeof value === "number") return String(Number(value.toPrecision(6)));
  if (value === null || typeof value !== "object") return JSON.stringify(value);
  const inner = `${indent}  `;
  const isList = Array.isArray(value);
  const parts = isList
    ? value.slice(0, MOST_SHOWN_ITEMS).map((item) => readable(item, inner))
    : Object.entries(value).map(([name, item]) => `${JSON.stringify(name)}: ${readable(item, inner)}`);
  if (isList && value.length > MOST_SHOWN_ITEMS) parts.push(`… ${value.length - MOST_SHOWN_ITEMS} more`);
  const [open, close] = isList ? "[]" : "{}";
  const line = parts.join(", ");
  if (line.length < 80 || typeof value[0] === "number") return open + line + close;
  return `${open}\n${inner}${parts.join(`,\n${inner}`)}\n${indent}${close}`;
}

/** Such as "detections: 3 · 12.1 ms". */
export function headline(answer, response) {
  const facts = Object.entries(answer ?? {}).flatMap(([name, value]) => {
    if (["label", "passed", "reason"].includes(name)) return value === null && name !== "label" ? [] : `${name}: ${value ?? "none"}`;
    return Array.isArray(value) && typeof value[0] !== "number" && name !== "scores" ? `${name}: ${value.length}` : [];
  });
  const timing = [...response.headers.get("Server-Timing").matchAll(/(decode|compute);dur=([\d.]+)/g)];
  return [...facts.slice(0, 2), ...timing.map(([, step, ms]) => `${step} ${Number(ms).toFixed(1)} ms`)].join("  ·  ");
}

export function answerPanel() {
  const text = el("pre", { tabindex: 0, "aria-label": "The answer" });
  const bar = el("div", { class: "row" });
  const node = el("section", { class: "panel answer", hidden: true }, bar, text);
  let tab = "JSON";

  function show({ path, fields, output, answer, file }) {
    const views = {
      JSON: answer ? readable(answer) : "This route answers with a picture.",
      curl: asCurl(path, fields, output),
      Python: asPython(path, fields, output),
    };
    const tabs = Object.keys(views).map((name) => button(name, () => choose(name), { class: "tab" }));
    function choose(name) {
      text.textContent = views[(tab = name)];
      for (const each of tabs) each.setAttribute("aria-pressed", each.textContent === name);
    }
    const copy = () => navigator.clipboard.writeText(tab === "JSON" ? JSON.stringify(answer) : views[tab]);
    const download = file && button(`Save ${savedAs(output)}`, () => save(file, savedAs(output)));
    fill(bar, tabs, el("span", { class: "grow" }), navigator.clipboard && button("Copy", copy), download);
    choose(tab);
    node.hidden = false;
  }

  return { node, show, hide: () => (node.hidden = true) };
}
