// The playground: three pages, made from the OpenAPI document.

import { loadRoutes } from "./api.js";
import { fill, statusLine } from "./dom.js";
import { modelsPage } from "./models.js";
import { teachPage } from "./teach.js";
import { tryPage } from "./try.js";

const status = statusLine();
const main = fill(document.querySelector("main"), status.node);
let pages;

function show(handedOver) {
  const name = Object.hasOwn(pages, location.hash) ? location.hash : "#try";
  for (const link of document.querySelectorAll("nav a")) link.setAttribute("aria-current", link.hash === name && "page");
  fill(main, status.node, pages[name].node);
  return status.during("", () => pages[name].enter?.(handedOver));
}

function tryModel(handedOver) {
  history.pushState(null, "", "#try");
  show(handedOver);
}

await status.during("Loading…", async () => {
  const { true: trainers, false: methods } = Object.groupBy(await loadRoutes(), (route) => route.group === "train");
  pages = { "#try": tryPage(methods), "#teach": teachPage(trainers, tryModel), "#models": modelsPage(methods, tryModel) };
});
if (pages) {
  addEventListener("hashchange", () => show());
  show();
}
