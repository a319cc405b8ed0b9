// The same call as curl and as Python. Whatever a user typed, or named a file, is quoted.

import { hasKey } from "./api.js";

const shell = (text) => (/^[\w@%+=:,./-]+$/.test(text) ? text : `'${text.replaceAll("'", "'\\''")}'`);
const python = JSON.stringify;
const address = (path) => new URL(`.${path}`, location).href;

export const savedAs = (output) => `result.${["npz", "csv"].includes(output) ? output : "png"}`;

function curlField([name, value]) {
  if (!(value instanceof File)) return `${/^[\w.,-]+$/.test(value) ? "-F" : "--form-string"} ${shell(`${name}=${value}`)}`;
  const file = /^\w[\w.-]*$/.test(value.name) ? value.name : `"./${value.name.replace(/["\\]/g, "\\$&")}"`;
  return `-F ${shell(`${name}=@${file}`)}`;
}

export function asCurl(path, fields, output) {
  const key = hasKey() && '-H "Authorization: Bearer $KEENSIGHT_API_KEY"';
  const parts = [`curl ${shell(address(path))}`, key, ...fields.map(curlField), output !== "json" && `-o ${savedAs(output)}`];
  return parts.filter(Boolean).join(" \\\n  ");
}

export function asPython(path, fields, output) {
  const files = fields.filter(([, value]) => value instanceof File);
  const data = fields.filter((field) => !files.includes(field));
  const lines = [
    `${hasKey() ? "import os\n" : ""}import requests\n`,
    "answer = requests.post(",
    `    ${python(address(path))},`,
    hasKey() && '    headers={"Authorization": "Bearer " + os.environ["KEENSIGHT_API_KEY"]},',
    files.length && `    files=[${files.map(([name, file]) => `(${python(name)}, open(${python(file.name)}, "rb"))`).join(", ")}],`,
    data.length && `    data={${data.map(([name, value]) => `${python(name)}: ${python(value)}`).join(", ")}},`,
    ")",
    "answer.raise_for_status()",
    output === "json" ? "print(answer.json())" : `open("${savedAs(output)}", "wb").write(answer.content)`,
  ];
  return lines.filter(Boolean).join("\n");
}
