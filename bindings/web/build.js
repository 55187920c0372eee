// Builds the package into dist. With --demo it also puts the module where `pinhole serve --demo` takes it from.

import { execFileSync } from "node:child_process";
import { createHash } from "node:crypto";
import { copyFileSync, readFileSync, readdirSync, rmSync } from "node:fs";
import { gzipSync } from "node:zlib";

import { build } from "esbuild";

const TARGET = "wasm32-wasip1";
const MAX_GZIPPED = 300 << 10;

process.chdir(import.meta.dirname);
const run = (program, ...args) => execFileSync(program, args, { stdio: "inherit" });

// Panics name their source files, which must not carry the paths of the machine that built them.
const cargoHome = process.env.CARGO_HOME ?? `${process.env.HOME}/.cargo`;
const registries = readdirSync(`${cargoHome}/registry/src`).map((name) => `${cargoHome}/registry/src/${name}`);
const flags = [
  ...registries.map((path) => `--remap-path-prefix=${path}=`),
  "-Clink-args=-zstack-size=262144 --compress-relocations",
];
process.env.CARGO_ENCODED_RUSTFLAGS = flags.join("\x1f");
process.env.CARGO_TARGET_DIR = "../../target";
run("cargo", "build", "--locked", "--package", "pinhole-web", "--target", TARGET, "--profile", "wasm");
const wasm = readFileSync(`../../target/${TARGET}/wasm/pinhole_web.wasm`);

// Inside the one module, the WebAssembly needs no bundler, server or file system to find it.
const inline = {
  name: "wasm",
  setup(bundler) {
    // It is a fifth smaller than with gzip, which is all that a browser can unpack by itself.
    const contents = execFileSync("xz", ["--check=crc32", "--lzma2=preset=9e,pb=0,dict=1MiB"], { input: wasm });
    bundler.onResolve({ filter: /^stream\/web$/ }, ({ path }) => ({ path, namespace: "globals" }));
    bundler.onLoad({ filter: /./, namespace: "globals" }, () => ({ contents: "module.exports = globalThis" }));
    bundler.onResolve({ filter: /^pinhole:wasm$/ }, ({ path }) => ({ path, namespace: "wasm" }));
    bundler.onLoad({ filter: /./, namespace: "wasm" }, () => ({ contents, loader: "base64" }));
  },
};

const sources = ["core", "src"].flatMap((folder) =>
  readdirSync(folder)
    .sort()
    .map((name) => readFileSync(`${folder}/${name}`)),
);
const stamp = createHash("sha256").update(Buffer.concat(sources)).digest("hex");
const banner = `// pinhole-client, under MIT OR Apache-2.0. Built by bindings/web/build.js from the sources ${stamp}.`;

rmSync("dist", { recursive: true, force: true });
await build({
  entryPoints: { "pinhole-client": "src/index.ts", node: "src/node.ts" },
  outdir: "dist",
  bundle: true,
  minify: true,
  format: "esm",
  target: "es2022",
  external: ["ws"],
  banner: { js: banner },
  plugins: [inline],
});
run("npx", "--no-install", "tsc", "--declaration", "--emitDeclarationOnly");
for (const name of ["LICENSE-MIT", "LICENSE-APACHE"]) copyFileSync(`../../${name}`, `dist/${name}`);

const gzipped = gzipSync(readFileSync("dist/pinhole-client.js")).length;
console.log(`dist/pinhole-client.js takes ${(gzipped / 1024).toFixed(1)} KiB gzipped`);
if (gzipped > MAX_GZIPPED) throw new Error("that is over the limit of 300 KiB");

const demo = "../../src/server/demo/pinhole-client.js";
if (process.argv.includes("--demo")) copyFileSync("dist/pinhole-client.js", demo);
else if (!readFileSync(demo, "utf8").startsWith(banner)) {
  throw new Error("the demo has an older build of this package; run: npm run build -- --demo");
}
