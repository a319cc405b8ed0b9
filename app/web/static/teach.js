// The Teach page: from unlabelled photos, or a zip, to a model.

import { finished, json } from "./api.js";
import { cardView, reportView } from "./card.js";
import { heldOut, packed } from "./dataset.js";
import { button, count, el, fill, labelled, statusLine } from "./dom.js";
import { acceptDrops, picker } from "./files.js";
import { optionsForm } from "./form.js";
import { createLabelling } from "./labelling.js";

const GOALS = { boxes: "Find objects (draw boxes)", labels: "Name images (sort into labels)", items: "Recognise items (a picture of each)", images: "Learn from images alone" };

export function teachPage(trainers, tryModel) {
  const [status, opening] = [statusLine(), statusLine()];
  const labelling = createLabelling(refresh);
  const [basics, more, result] = [el("div"), el("div"), el("div", { class: "cards" })];
  const [summary, tally] = [el("p", { class: "summary" }), el("p", { class: "muted" })];
  const progress = el("progress", { hidden: true, "aria-label": "Progress" });
  const holdOut = el("input", { type: "checkbox", checked: true });
  const holdOutField = labelled("Keep every fifth photo aside, to test on", holdOut);
  const trainButton = button("Train", () => status.during("Packing the photos…", train), { class: "primary" });
  const cancelButton = button("Cancel", () => json(`/v1/jobs/${job.id}`, { method: "DELETE" }), { hidden: true });
  const groups = Object.entries(GOALS).map(([dataset, label]) => {
    const members = trainers.filter((each) => each.dataset === dataset);
    return el("optgroup", { label }, members.map(({ name }) => el("option", { value: name }, name.replace("train/", ""))));
  });
  const kindSelect = el("select", { name: "kind", onchange: chooseKind }, groups);
  const empty = el("div", { class: "empty panel" }, el("h2", {}, "Drop your photos here"), el("p", { class: "muted" }, "Twenty are often enough. Or drop the zip that your labelling tool exported."));
  let trainer, forms = [], archive, job;

  function chooseKind() {
    trainer = trainers.find((each) => each.name === kindSelect.value);
    summary.textContent = trainer.summary;
    const name = forms[0]?.get("name") ?? "my-model";
    const isBasic = (field) => ["name", "replace"].includes(field.name);
    forms = [optionsForm(trainer.fields.filter(isBasic)), optionsForm(trainer.fields.filter((field) => !isBasic(field) && field.name !== "dataset"))];
    forms[0].set("name", name);
    fill(basics, forms[0].node);
    fill(more, forms[1].node);
    labelling.expect(trainer.dataset);
  }

  function refresh() {
    const { photos } = labelling;
    const marked = photos.filter((photo) => (trainer.dataset === "boxes" ? photo.boxes.length : photo.label)).length;
    tally.textContent = archive ? `Training on ${archive.name}.` : `${count(photos.length, "photo")}, ${marked} labelled.`;
    empty.hidden = photos.length > 0 || Boolean(archive);
    holdOutField.hidden = Boolean(archive) || trainer.dataset === "images";
  }

  function add(files) {
    archive = files.find((file) => /\.zip$/i.test(file.name));
    return opening.during("Opening…", async () => {
      const refused = await labelling.add(files.filter((file) => file !== archive));
      if (refused.length) throw new Error(`Left out, as they are not images: ${refused.join(", ")}`);
    });
  }

  function watch(latest) {
    job = latest;
    progress.value = job.progress;
    status.say(job.message, "busy");
    cancelButton.hidden = false;
  }

  const runJob = async (path, fields) => finished(await json(path, { fields }), watch);

  async function train() {
    const { photos } = labelling;
    const unlabelled = photos.filter((photo) => !photo.label).length;
    if (!archive && trainer.dataset === "labels" && unlabelled) throw new Error(`Label or remove ${count(unlabelled, "photo")} first.`);
    const tests = archive || !holdOut.checked ? [] : heldOut(photos, trainer.dataset);
    [trainButton.disabled, progress.hidden, progress.value] = [true, false, 0];
    fill(result);
    try {
      const dataset = archive ?? (photos.length && (await packed(photos.filter((photo) => !tests.includes(photo)), trainer.dataset)));
      const card = (await runJob(trainer.path, [...forms.flatMap((form) => form.entries()), ...(dataset ? [["dataset", dataset]] : [])])).result;
      const tryIt = button("Try it", () => tryModel({ card, file: (tests[0] ?? photos[0])?.file }), { class: "primary" });
      fill(result, cardView(card, tryIt));
      if (tests.length) result.append(reportView(await runJob(`/v1/models/${card.name}/evaluate`, [["dataset", await packed(tests, trainer.dataset)]])));
      result.scrollIntoView({ block: "nearest" });
      return `${card.name} is ready.`;
    } finally {
      [trainButton.disabled, progress.hidden, cancelButton.hidden] = [false, true, true];
    }
  }

  const sources = [picker("Add photos or a zip…", add, { multiple: true }), picker("Add a folder…", add, { webkitdirectory: true }), picker("Camera", add, { accept: "image/*", capture: "environment" })];
  const controls = [tally, holdOutField, el("div", { class: "row" }, trainButton, cancelButton), progress, status.node];
  const node = el(
    "div",
    { class: "split" },
    el("section", { class: "work" }, result, el("div", { class: "row" }, sources, opening.node), empty, labelling.node),
    el("aside", { class: "panel" }, labelled("Method", kindSelect), summary, basics, el("details", {}, el("summary", {}, "More options"), more), controls),
  );
  acceptDrops(node, add);
  chooseKind();
  return { node };
}
