// Calling the service, and asking for the key when it wants one.

import { ask, el, labelled } from "./dom.js";

const KEY = "keensight-key";
const POLL_MS = 300;
let asking = null;

export const hasKey = () => sessionStorage.getItem(KEY) !== null;

async function askForKey() {
  const input = el("input", { type: "password", required: true, autocomplete: "off", pattern: "[ -~]+" });
  const hint = hasKey() ? "That key was refused." : "It was set as KEENSIGHT_API_KEY, or printed at the first start.";
  const given = await ask("This service needs a key", "Use this key", labelled("API key", input, hint));
  if (given) sessionStorage.setItem(KEY, input.value.trim());
  asking = null;
  return given;
}

/** `fields` are [name, text or file] pairs. Throws the service's own explanation. */
export async function call(path, { fields, method = fields ? "POST" : "GET", signal } = {}) {
  const body = fields && new FormData();
  for (const [name, value] of fields ?? []) body.append(name, value);
  for (;;) {
    const headers = hasKey() ? { Authorization: `Bearer ${sessionStorage.getItem(KEY)}` } : {};
    const response = await fetch(`.${path}`, { method, body, headers, signal }).catch((error) => {
      throw error.name === "AbortError" ? error : new Error("The service can't be reached. Is it running?");
    });
    if (response.ok) return response;
    if (response.status === 401 && (await (asking ??= askForKey()))) continue;
    const problem = await response.json().catch(() => ({}));
    throw new Error(problem.detail?.replaceAll("`", "") ?? `The service answered ${response.status}.`);
  }
}

export const json = async (path, options) => (await call(path, options)).json();
export const blob = async (path, options) => (await call(path, options)).blob();
export const listModels = async () => (await json("/v1/models")).models;

/** Gives the job once it has succeeded, and shows `watch` each state on the way. */
export async function finished(job, watch) {
  while (["queued", "running"].includes(job.status)) {
    watch(job);
    await new Promise((resolve) => setTimeout(resolve, POLL_MS));
    job = await json(`/v1/jobs/${job.id}`);
  }
  if (job.status !== "succeeded") throw new Error(job.error ?? "The job was cancelled.");
  return job;
}

/** Every POST route in the OpenAPI document, with the schema of its form. */
export async function loadRoutes() {
  const { paths, components } = await json("/openapi.json");
  const resolved = ({ $ref, ...rest }) => ({ ...($ref && components.schemas[$ref.split("/").pop()]), ...rest });
  return Object.entries(paths)
    .filter(([path, { post }]) => post && !path.includes("{"))
    .map(([path, { post }]) => {
      const { properties, required = [] } = resolved(Object.values(post.requestBody.content)[0].schema);
      return {
        path,
        name: path.replace("/v1/", ""),
        group: post.tags[0],
        summary: post.summary.replaceAll("`", ""),
        modelKinds: post["x-model-kinds"] ?? [],
        dataset: post["x-dataset"],
        fields: Object.entries(properties).map(([name, schema]) => ({
          ...resolved(schema),
          ...("const" in schema && { enum: [schema.const] }),
          name,
          required: required.includes(name),
          isFile: (schema.items ?? schema).format === "binary",
        })),
      };
    });
}
