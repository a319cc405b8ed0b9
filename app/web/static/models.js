// The Models page.

import { blob, call, finished, json, listModels } from "./api.js";
import { cardView, reportView } from "./card.js";
import { ask, button, el, fill, labelled, save, statusLine } from "./dom.js";
import { acceptDrops, picker } from "./files.js";

export function modelsPage(routes, tryModel) {
  const status = statusLine();
  const cards = el("div", { class: "cards" });

  async function enter() {
    const models = (await listModels()).sort((a, b) => a.shipped - b.shipped);
    fill(cards, models.length ? models.map(view) : el("div", { class: "empty panel" }, "No models yet. Teach one, or import a file."));
  }

  function view(card) {
    const path = `/v1/models/${card.name}`;
    const download = () => status.during("Exporting…", async () => save(await blob(`${path}/file`), `${card.name}.keensight`));

    async function erase() {
      if (!(await ask(`Delete ${card.name}?`, "Delete", el("p", {}, "It can't be brought back, unless you have exported it.")))) return;
      await status.during("Deleting…", () => call(path, { method: "DELETE" }).then(enter));
    }

    const evaluate = ([dataset]) =>
      status.during("Uploading…", async () => {
        const job = await json(`${path}/evaluate`, { fields: [["dataset", dataset]] });
        article.after(reportView(await finished(job, ({ message }) => status.say(message, "busy"))));
      });

    const canTry = routes.some((route) => route.modelKinds.includes(card.kind));
    const article = cardView(card, canTry && button("Try", () => tryModel({ card })), picker("Test on a zip…", evaluate, { accept: ".zip" }), button("Export", download), !card.shipped && button("Delete", erase));
    return article;
  }

  async function importFile([file]) {
    const suggested = file.name.replace(/\.\w+$/, "").replace(/[^\w.-]+/g, "-").replace(/^[^a-z\d]+/i, "").slice(0, 64);
    const [name, replace] = [el("input", { type: "text", value: suggested, required: true }), el("input", { type: "checkbox" })];
    if (!(await ask(`Import ${file.name}`, "Import", labelled("Name", name), labelled("Replace a model of that name", replace)))) return;
    const request = { method: "PUT", fields: [["file", file], ["replace", replace.checked]] };
    await status.during("Importing…", () => call(`/v1/models/${encodeURIComponent(name.value)}`, request).then(enter));
  }

  const hint = el("span", { class: "muted" }, "An exported model, an OpenCV cascade XML, or YuNet's ONNX file.");
  const node = el("div", { class: "work" }, el("div", { class: "row" }, picker("Import…", importFile), hint, status.node), cards);
  acceptDrops(node, importFile);
  return { node, enter };
}
