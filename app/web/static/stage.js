// An image that can be zoomed, moved and dragged on. Boxes are [x, y, width, height] in its own pixels.

import { button, el, fill } from "./dom.js";

const KEY_STEP_PX = 60;
const LEAST_DRAG_PX = 4;
const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

export function createStage() {
  const canvas = el("canvas", { tabindex: 0, role: "img", "aria-label": "The image. Plus and minus zoom; arrows move." });
  const pen = canvas.getContext("2d");
  const empty = el("div", { class: "empty" });
  let bitmap, boxes = [], dragged, ondrag, view;

  const fitScale = () => Math.min(canvas.clientWidth / bitmap.width, canvas.clientHeight / bitmap.height, 4);
  const current = () => view ?? { x: bitmap.width / 2, y: bitmap.height / 2, scale: fitScale() };

  function toImage({ offsetX, offsetY }) {
    const { x, y, scale } = current();
    return [x + (offsetX - canvas.clientWidth / 2) / scale, y + (offsetY - canvas.clientHeight / 2) / scale];
  }

  function paint() {
    canvas.width = canvas.clientWidth * devicePixelRatio;
    canvas.height = canvas.clientHeight * devicePixelRatio;
    canvas.className = ondrag ? "drawing" : view ? "zoomed" : "";
    if (!bitmap || !canvas.width) return;
    const { x, y, scale } = current();
    const zoom = scale * devicePixelRatio;
    pen.setTransform(zoom, 0, 0, zoom, canvas.width / 2 - x * zoom, canvas.height / 2 - y * zoom);
    Object.assign(pen, { imageSmoothingEnabled: scale < 3, imageSmoothingQuality: "high" });
    pen.drawImage(bitmap, 0, 0);
    for (const box of dragged ? [...boxes, dragged] : boxes) {
      for (const [strokeStyle, widthPx] of [["#000a", 4], ["#ffd000", 2]]) {
        Object.assign(pen, { strokeStyle, lineWidth: widthPx / scale });
        pen.strokeRect(...box);
      }
    }
  }

  function look(x, y, scale) {
    view = scale > fitScale() ? { x: clamp(x, 0, bitmap.width), y: clamp(y, 0, bitmap.height), scale } : null;
    paint();
  }

  function zoom(factor, about) {
    const { x, y, scale } = current();
    const [fixedX, fixedY] = about ?? [x, y];
    const next = Math.min(scale * factor, 64);
    look(fixedX + ((x - fixedX) * scale) / next, fixedY + ((y - fixedY) * scale) / next, next);
  }

  function move(acrossPx, downPx) {
    const { x, y, scale } = current();
    look(x + acrossPx / scale, y + downPx / scale, scale);
  }

  function boxBetween(first, second) {
    const [[left, right], [top, bottom]] = [bitmap.width, bitmap.height].map((side, axis) =>
      [first[axis], second[axis]].map((value) => Math.round(clamp(value, 0, side))).sort((a, b) => a - b),
    );
    return [left, top, right - left, bottom - top];
  }

  canvas.addEventListener("pointerdown", (down) => {
    const start = toImage(down);
    const drawing = ondrag && down.button === 0 && !down.shiftKey;
    canvas.setPointerCapture(down.pointerId);
    canvas.onpointermove = (event) => {
      if (!drawing) return move(-event.movementX, -event.movementY);
      dragged = boxBetween(start, toImage(event));
      paint();
    };
    canvas.onlostpointercapture = () => {
      const box = dragged;
      canvas.onpointermove = dragged = null;
      if (box && Math.min(box[2], box[3]) * current().scale >= LEAST_DRAG_PX) ondrag(box);
      paint();
    };
  });
  canvas.addEventListener("wheel", (event) => {
    if (view || event.deltaY < 0) event.preventDefault();
    zoom(Math.exp(-event.deltaY / 400), toImage(event));
  });
  const keys = {
    "+": () => zoom(1.5),
    "=": () => zoom(1.5),
    "-": () => zoom(1 / 1.5),
    0: () => zoom(0),
    ArrowLeft: () => move(-KEY_STEP_PX, 0),
    ArrowRight: () => move(KEY_STEP_PX, 0),
    ArrowUp: () => move(0, -KEY_STEP_PX),
    ArrowDown: () => move(0, KEY_STEP_PX),
  };
  canvas.addEventListener("keydown", (event) => {
    if (!keys[event.key] || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    keys[event.key]();
  });
  new ResizeObserver(paint).observe(canvas);

  const zoomButtons = [
    button("−", keys["-"], { "aria-label": "Zoom out" }),
    button("Fit", () => look(0, 0, 0)),
    button("+", keys["+"], { "aria-label": "Zoom in" }),
  ];
  const node = el("div", { class: "stage blank" }, canvas, empty, el("div", { class: "zoom" }, zoomButtons));
  return {
    node,
    whenEmpty: (...content) => fill(empty, content),
    /** Keeps the zoom while the size stays the same, so that results can be compared. */
    show(next) {
      if (next?.width !== bitmap?.width || next?.height !== bitmap?.height) view = null;
      bitmap = next;
      node.classList.toggle("blank", !bitmap);
      paint();
    },
    /** With no `handler`, dragging moves the image. */
    mark(shown, handler) {
      [boxes, ondrag] = [shown, handler];
      paint();
    },
  };
}
