// Saying what photos show: drawing boxes on them, or sorting them into labels.

import { button, count, el, fill, labelled } from "./dom.js";
import { bitmapOf, drawn } from "./files.js";
import { createStage } from "./stage.js";

const THUMBNAIL_PX = 160;

export function createLabelling(onchange) {
  const photos = [];
  const stage = createStage();
  const known = el("datalist", { id: "known-labels" });
  const labelInput = el("input", { type: "text", name: "label", list: known.id, maxlength: 100, placeholder: "such as mug" });
  const typedBox = el("input", { type: "text", placeholder: "x,y,width,height", onchange: addTypedBox });
  const [strip, actions, hint] = [el("div", { class: "thumbnails" }), el("div", { class: "row" }), el("p", { class: "muted" })];
  const [labelField, boxField] = [labelled("Label", labelInput), labelled("Or type a box", typedBox)];
  const node = el("div", { class: "work" }, el("div", { class: "row bottom" }, labelField, known, boxField), hint, stage.node, actions, strip);
  let dataset, current;

  const label = () => labelInput.value.trim();

  function addBox(box) {
    current.boxes.push({ box, label: label() || "object" });
    refresh();
  }

  function addTypedBox() {
    const box = typedBox.value.split(",").map(Number);
    typedBox.setCustomValidity(box.length === 4 && box.every(Number.isFinite) ? "" : "Four numbers, with commas.");
    if (!typedBox.reportValidity()) return;
    typedBox.value = "";
    addBox(box);
  }

  async function select(photo) {
    const bitmap = photo && dataset === "boxes" ? await bitmapOf(photo.file) : null;
    current = photo;
    stage.show(bitmap);
    refresh();
  }

  function clicked(photo) {
    if (["labels", "items"].includes(dataset) && label()) photo.label = label();
    select(photo);
  }

  function remove(list, item) {
    list.splice(list.indexOf(item), 1);
    select(photos.includes(current) ? current : photos[0]);
  }

  function refresh() {
    const boxing = dataset === "boxes";
    for (const photo of photos) {
      const caption = boxing ? count(photo.boxes.length, "box") : dataset === "images" ? photo.file.name : photo.label || "no label";
      photo.tile.lastChild.textContent = caption;
      photo.tile.classList.toggle("done", Boolean(boxing ? photo.boxes.length : photo.label));
      photo.tile.setAttribute("aria-pressed", photo === current);
    }
    if (strip.children.length !== photos.length) fill(strip, photos.map((photo) => photo.tile));
    const labels = new Set(photos.flatMap((photo) => [photo.label, ...photo.boxes.map((each) => each.label)]).filter(Boolean));
    fill(known, [...labels].map((value) => el("option", { value })));
    strip.classList.toggle("single-row", boxing);
    stage.node.hidden = boxField.hidden = !boxing;
    labelField.hidden = hint.hidden = dataset === "images";
    hint.textContent = boxing
      ? "Drag a box round every object in each photo. A photo with no boxes is taken as background."
      : "Type a label, then click the photos that show it. Photos that you add take the label too.";
    const boxes = boxing && current ? current.boxes : [];
    stage.mark(boxes.map((each) => each.box), addBox);
    const chips = boxes.map((each) => button(`${each.label} ✕`, () => remove(boxes, each), { "aria-label": `Remove the box ${each.label} at ${each.box}` }));
    const step = (by) => select(photos.at((photos.indexOf(current) + by) % photos.length));
    const focused = actions.contains(document.activeElement) && document.activeElement.textContent;
    fill(actions, chips, el("span", { class: "grow" }), current && button("Remove photo", () => remove(photos, current)), boxing && [button("Previous", () => step(-1)), button("Next", () => step(1))]);
    [...actions.children].find((each) => focused && each.textContent === focused)?.focus();
    node.hidden = !photos.length;
    onchange();
  }

  /** Gives the names of the files that are not images. */
  async function add(files) {
    const refused = [];
    for (const file of files.filter((each) => !each.name.startsWith("."))) {
      const bitmap = await bitmapOf(file).catch(() => void refused.push(file.name));
      if (!bitmap) continue;
      const thumbnail = drawn(bitmap, undefined, THUMBNAIL_PX / Math.max(bitmap.width, bitmap.height));
      bitmap.close();
      const photo = { file, boxes: [], label: file.webkitRelativePath.split("/").slice(1, -1)[0] ?? label() };
      photo.tile = button([thumbnail, el("span")], () => clicked(photo), { title: file.name });
      photos.push(photo);
    }
    await select(current ?? photos[0]);
    return refused;
  }

  function expect(next) {
    dataset = next;
    select(current);
  }

  return { node, photos, add, expect };
}
