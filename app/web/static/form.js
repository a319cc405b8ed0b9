// A route's options as controls, made from its schema.

import { el, labelled } from "./dom.js";

function select(choices, chosen, blank) {
  const options = choices.map((choice) => el("option", { selected: choice === chosen }, String(choice)));
  return el("select", {}, blank && el("option", { value: "" }, blank), options);
}

function controlFor(field, choices) {
  if (field.isFile) return el("input", { type: "file", multiple: field.type === "array" });
  if (choices) return select(choices, field.default, !choices.includes(field.default) && "Choose…");
  if (field.type === "boolean" && "default" in field) return el("input", { type: "checkbox", checked: field.default });
  if (field.type === "boolean") return select([true, false], null, "Automatic");
  const placeholder = field.format === "box" ? "x,y,width,height" : (field.default ?? (field.required ? "" : field.examples?.[0] || "auto"));
  if (!["number", "integer"].includes(field.type)) {
    return el("input", { type: "text", placeholder, value: field.required && field.examples?.[0], spellcheck: "false" });
  }
  const step = field.type === "integer" ? 1 : "any";
  return el("input", { type: "number", placeholder, step, min: field.minimum, max: field.maximum });
}

/** `choices` gives a field's values where the schema can't, such as the names of the models. */
export function optionsForm(fields, { choices = {}, onchange = () => {} } = {}) {
  const controls = new Map(fields.map((field) => [field.name, controlFor(field, choices[field.name] ?? field.enum)]));
  const leads = (field) => field.isFile || field.required || field.name in choices;
  const rows = fields
    .toSorted((a, b) => leads(b) - leads(a))
    .map((field) => {
      controls.get(field.name).name = field.name;
      const row = labelled(field.name, controls.get(field.name), field.description);
      row.classList.toggle("wide", field.isFile || Boolean(field.examples?.[0]));
      return row;
    });

  function valuesOf(field) {
    const control = controls.get(field.name);
    if (field.isFile) return [...control.files];
    const value = control.type === "checkbox" ? String(control.checked) : control.value.trim();
    return value === "" || value === String(field.default) ? [] : [value];
  }

  return {
    node: el("form", { class: "options", oninput: onchange, onsubmit: (event) => event.preventDefault() }, rows),
    /** Only what differs from the defaults, as [name, value] pairs. */
    entries: () => fields.flatMap((field) => valuesOf(field).map((value) => [field.name, value])),
    missing: () => fields.filter((field) => field.required && !valuesOf(field).length).map((field) => field.name),
    get: (name) => controls.get(name)?.value,
    set(name, value) {
      if (!(value instanceof File)) return void (controls.get(name).value = value);
      const transfer = new DataTransfer();
      transfer.items.add(value);
      controls.get(name).files = transfer.files;
    },
  };
}
