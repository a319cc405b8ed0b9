// The Try page: an image, a route and its options. Any change runs it again.

import { answerPanel, headline } from "./answer.js";
import { blob, call, listModels } from "./api.js";
import { button, el, fill, labelled, statusLine } from "./dom.js";
import { acceptDrops, bitmapOf, cutOut, picker } from "./files.js";
import { optionsForm } from "./form.js";
import { createStage } from "./stage.js";

const SETTLE_MS = 200;
const NOT_PICTURES = ["json", "npz", "csv"];
const SAMPLES = { Portrait: ["astronaut.jpg", "detect/faces"], Screen: ["screen.png", "match/template", "button.png"], Coins: ["coins.jpg", "detect/circles"] };

const sample = async (name) => new File([await blob(`/static/samples/${name}`)], name);

export function tryPage(routes) {
  const [stage, status, panel] = [createStage(), statusLine(), answerPanel()];
  const [formPlace, tools, summary] = [el("div"), el("div", { class: "row" }), el("p", { class: "summary" })];
  const groups = Object.entries(Object.groupBy(routes, (route) => route.group));
  const routeSelect = el(
    "select",
    { onchange: () => chooseRoute(routeSelect.value) },
    groups.map(([label, members]) => el("optgroup", { label }, members.map(({ name }) => el("option", {}, name)))),
  );
  let route, form, images = [], bitmap, tool, models = [], timer, running;

  const field = (name) => route.fields.find((each) => each.name === name);

  function chooseRoute(name, values = {}) {
    route = routes.find((each) => each.name === name) ?? routes[0];
    routeSelect.value = route.name;
    summary.textContent = route.summary;
    const usable = models.filter((card) => route.modelKinds.includes(card.kind)).map((card) => card.name);
    form = optionsForm(route.fields.filter((each) => each.name !== "image"), { choices: { model: usable }, onchange: changed });
    const outputs = field("output").enum;
    form.set("output", outputs.includes("overlay") ? "overlay" : (outputs.find((each) => !NOT_PICTURES.includes(each)) ?? "json"));
    if (field("model")?.required && usable.length) form.set("model", usable[0]);
    for (const [option, value] of Object.entries(values)) if (value && field(option)) form.set(option, value);
    fill(formPlace, form.node);
    chooseTool(["template", "box"].find(field));
    changed();
  }

  function chooseTool(name) {
    tool = name;
    const boxFields = route.fields.filter((each) => each.format === "box" || each.name === "template");
    const choice = (text, value) => button(text, () => chooseTool(value), { class: "tab", "aria-pressed": String(tool === value) });
    const choices = boxFields.map((each) => choice(each.isFile ? "Cut a template" : `Set ${each.name}`, each.name));
    const hadFocus = tools.contains(document.activeElement);
    fill(tools, el("span", { class: "muted" }, "Drag to"), choice("Move", undefined), choices);
    if (hadFocus) tools.querySelector("[aria-pressed=true]").focus();
    markBoxes();
  }

  function markBoxes() {
    const texts = route.fields.filter((each) => each.format === "box").map((each) => form.get(each.name));
    stage.mark(texts.map((text) => text.split(",").map(Number)).filter((box) => box.length === 4), tool && dragged);
  }

  async function dragged(box) {
    form.set(tool, field(tool).isFile ? await cutOut(bitmap, box, "template.png") : box.join(","));
    changed();
  }

  function changed() {
    running?.abort();
    clearTimeout(timer);
    markBoxes();
    const missing = [...(field("image") && !images.length ? ["an image"] : []), ...form.missing()];
    if (missing.length) {
      stage.show(bitmap);
      panel.hide();
      return status.say(`Waiting for ${missing.join(" and ")}.`);
    }
    status.say("Working…", "busy");
    timer = setTimeout(() => status.during("Working…", run), SETTLE_MS);
  }

  async function run() {
    const { signal } = (running = new AbortController());
    const sent = field("image") ? images.slice(0, field("image").type === "array" ? undefined : 1) : [];
    const fields = [...sent.map((file) => ["image", file]), ...form.entries()];
    const output = form.get("output");
    const as = (format) => call(route.path, { fields: [...fields.filter(([name]) => name !== "output"), ["output", format]], signal });
    try {
      const response = await as("json");
      const answer = await response.json();
      const file = output === "json" ? null : await (await as(output)).blob();
      const shown = NOT_PICTURES.includes(output) ? bitmap : await createImageBitmap(file);
      signal.throwIfAborted();
      stage.show(shown);
      panel.show({ path: route.path, fields, output, answer, file });
      return headline(answer, response);
    } catch (error) {
      if (signal.aborted) throw signal.reason;
      stage.show(bitmap);
      panel.hide();
      throw error;
    }
  }

  async function open(files, then = changed) {
    status.say("Opening…", "busy");
    try {
      [bitmap, images] = [await bitmapOf(files[0]), files];
      stage.show(bitmap);
      await then();
    } catch (error) {
      status.say(error.message, "error");
    }
  }

  const openSample = async ([image, name, template]) =>
    open([await sample(image)], async () => chooseRoute(name, { template: template && (await sample(template)) }));
  const samples = Object.entries(SAMPLES).map(([text, each]) => button(text, () => openSample(each)));
  stage.whenEmpty(
    el("h2", {}, "Drop or paste an image"),
    el("div", { class: "row" }, picker("Choose a file", open, { primary: true, multiple: true })),
    el("div", { class: "row" }, el("span", { class: "muted" }, "or try a sample"), samples),
  );
  const sources = [picker("Open…", open, { multiple: true }), picker("Camera", open, { accept: "image/*", capture: "environment" })];
  const node = el(
    "div",
    { class: "split" },
    el("section", { class: "work" }, el("div", { class: "row" }, sources, el("span", { class: "grow" }), tools), stage.node, status.node, panel.node),
    el("aside", { class: "panel" }, labelled("Job", routeSelect), summary, formPlace),
  );
  acceptDrops(node, open);

  /** With a `card`, goes to the route that uses that model. */
  async function enter({ card, file } = {}) {
    models = await listModels();
    const using = routes.filter((each) => each.modelKinds.includes(card?.kind));
    const best = using.find((each) => each.name === card.kind || each.name.endsWith(`/${card.kind}`)) ?? using.find((each) => each.name === "classify/image") ?? using[0];
    const choose = () => (best ? chooseRoute(best.name, { model: card.name }) : chooseRoute(route?.name ?? "detect/faces", form && Object.fromEntries(form.entries())));
    await (file ? open([file], choose) : choose());
  }

  return { node, enter };
}
