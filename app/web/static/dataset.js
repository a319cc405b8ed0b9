// From the photos on the Teach page to the zip that a trainer takes.

import { zip } from "./zip.js";

const EVERY = 5;

// A label becomes a folder, so what would change the path is swapped for a look-alike.
const folder = (label) => label.replaceAll("/", "∕").replaceAll("\\", "⧵").replace(/^\./, "․");
const fileName = (photo, index) => `${index + 1}-${folder(photo.file.name)}`;

export function packed(photos, dataset) {
  if (dataset !== "boxes") {
    const labelOf = (photo) => (dataset === "images" ? "images" : photo.label || photo.file.name.replace(/\.\w+$/, ""));
    return zip(photos.map((photo, index) => [`${folder(labelOf(photo))}/${fileName(photo, index)}`, photo.file]));
  }
  const labels = [...new Set(photos.flatMap((photo) => photo.boxes.map((each) => each.label)))];
  const coco = {
    images: photos.map((photo, id) => ({ id, file_name: fileName(photo, id) })),
    categories: labels.map((name, id) => ({ id, name })),
    annotations: photos.flatMap((photo, id) =>
      photo.boxes.map(({ box, label }) => ({ image_id: id, category_id: labels.indexOf(label), bbox: box })),
    ),
  };
  const images = photos.map((photo, index) => [fileName(photo, index), photo.file]);
  return zip([...images, ["annotations.json", new Blob([JSON.stringify(coco)])]]);
}

/** Every fifth photo of each label, to test on. */
export function heldOut(photos, dataset) {
  const labelOf = (photo) => (dataset === "boxes" ? photo.boxes[0]?.label : photo.label);
  const groups = Map.groupBy(dataset === "images" ? [] : photos.filter(labelOf), labelOf);
  return [...groups.values()].flatMap((group) => group.filter((_, index) => index % EVERY === EVERY - 1));
}
