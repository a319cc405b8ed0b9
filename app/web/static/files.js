// Getting files from the user, and showing images that the browser can't decode itself.

import { blob } from "./api.js";
import { button, el } from "./dom.js";

export function picker(text, onfiles, { primary, ...attributes } = {}) {
  const input = el("input", { type: "file", hidden: true, ...attributes });
  input.addEventListener("change", () => {
    if (input.files.length) onfiles([...input.files]);
    input.value = "";
  });
  return [button(text, () => input.click(), { class: primary && "primary" }), input];
}

/** Files dropped on `node`, or pasted while it is shown. */
export function acceptDrops(node, onfiles) {
  const take = (event, files) => {
    if (!node.isConnected || !files.length || event.target.type === "file") return;
    event.preventDefault();
    onfiles([...files]);
  };
  node.addEventListener("dragover", (event) => {
    event.preventDefault();
    node.classList.add("dropping");
  });
  for (const type of ["dragleave", "drop"]) node.addEventListener(type, () => node.classList.remove("dropping"));
  node.addEventListener("drop", (event) => take(event, event.dataTransfer.files));
  document.addEventListener("paste", (event) => take(event, event.clipboardData.files));
}

/** The upright image, with the colour values that the service sees. HEIC, TIFF and the like go through the service. */
export function bitmapOf(file) {
  const decode = (image) => createImageBitmap(image, { colorSpaceConversion: "none" });
  return decode(file).catch(async () => decode(await blob("/v1/filter", { fields: [["image", file]] })));
}

export function drawn(bitmap, [x, y, width, height] = [0, 0, bitmap.width, bitmap.height], scale = 1) {
  const canvas = el("canvas", { width: Math.ceil(width * scale), height: Math.ceil(height * scale) });
  canvas.getContext("2d").drawImage(bitmap, x, y, width, height, 0, 0, canvas.width, canvas.height);
  return canvas;
}

export const cutOut = (bitmap, box, name) =>
  new Promise((resolve) => drawn(bitmap, box).toBlob((png) => resolve(new File([png], name, { type: png.type }))));
