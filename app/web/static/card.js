// A model's card, and an evaluation's report.

import { blob } from "./api.js";
import { el, picture } from "./dom.js";

const MOST_CLASSES = 12;

function text(value) {
  if (typeof value === "number") return String(Number.isInteger(value) ? value : Number(value.toPrecision(3)));
  if (Array.isArray(value)) return value.map(text).join(", ");
  if (value && typeof value === "object") return Object.entries(value).map(([name, item]) => `${name} ${text(item)}`).join(", ");
  return String(value ?? "auto");
}

const facts = (entries) =>
  entries.length > 0 && el("dl", {}, entries.map(([name, value]) => [el("dt", {}, name.replaceAll("_", " ")), el("dd", {}, text(value))]));

const figures = (record) => facts(Object.entries(record).filter(([, value]) => typeof value === "number"));
const notes = (list) => list.length > 0 && el("ul", { class: "notes" }, list.map((note) => el("li", {}, note)));

/** Stays empty if there is no picture. */
function pictureAt(path, alt) {
  const figure = el("figure");
  blob(path).then((png) => figure.append(picture(png, alt)), () => {});
  return figure;
}

export function cardView(card, ...actions) {
  const more = card.classes.length - MOST_CLASSES;
  const classes = card.classes.slice(0, MOST_CLASSES).map((name) => el("span", { class: "tag" }, name));
  const details = [...Object.entries(card.data), ...Object.entries(card.settings)];
  return el(
    "article",
    { class: "panel card", "aria-label": card.name },
    el("div", { class: "row" }, el("h2", {}, card.name), el("span", { class: "muted" }, card.kind, card.shipped && " · shipped")),
    pictureAt(`/v1/models/${card.name}/picture`, `What ${card.name} has learned`),
    el("div", { class: "row" }, classes, more > 0 && el("span", { class: "muted" }, `and ${more} more`)),
    figures({ ...card.quality, examples: card.examples }),
    el("details", {}, el("summary", {}, "Data, settings and notes"), facts(details), notes(card.notes)),
    el("div", { class: "row" }, actions),
  );
}

export const reportView = (job) =>
  el(
    "article",
    { class: "panel card report" },
    el("h2", {}, `${job.model}, tested`),
    pictureAt(`/v1/jobs/${job.id}/picture`, "The precision-recall curve or the confusion matrix"),
    figures(job.result),
    notes(job.result.notes),
  );
