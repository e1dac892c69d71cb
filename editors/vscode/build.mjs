/** Bundles the extension and the panel into dist/, with the licence of each library in them. */

import { readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { build } from "esbuild";

const BUNDLES = [
  { entryPoints: ["src/extension.ts"], platform: "node", external: ["vscode"] },
  { entryPoints: ["panel/main.ts", "panel/main.css"], loader: { ".ttf": "file" } },
];
const SHARED = { bundle: true, minify: true, metafile: true, outdir: "dist" };
const LIBRARY = /^.*node_modules\/(@[^/]+\/)?[^/]+/;

function notice(folder) {
  const read = (name) => readFileSync(join(folder, name), "utf8").trim();
  const { name, version, license } = JSON.parse(read("package.json"));
  const texts = readdirSync(folder).filter((file) => /^(licen[cs]e|thirdpartynotices)/i.test(file));
  if (!texts.length) throw new Error(`${name} has no licence text, so it cannot be bundled`);
  return [`${"=".repeat(80)}\n${name} ${version} (${license})`, ...texts.map(read)].join("\n\n");
}

rmSync("dist", { recursive: true, force: true });
const built = await Promise.all(BUNDLES.map((bundle) => build({ ...SHARED, ...bundle })));
const inputs = built.flatMap(({ metafile }) => Object.keys(metafile.inputs));
const libraries = new Set(inputs.flatMap((path) => LIBRARY.exec(path)?.[0] ?? []));
writeFileSync("dist/licences.txt", `${[...libraries].sort().map(notice).join("\n\n")}\n`);
