// node wasi.mjs PROGRAM: runs a WebAssembly program.
import { readFileSync } from "node:fs";
import { WASI } from "node:wasi";

if (parseInt(process.versions.node) < 26) throw new Error(`needs Node.js 26, not ${process.version}`);

const wasi = new WASI({ version: "preview1", env: process.env });
const program = readFileSync(process.argv[2]);
const { instance } = await WebAssembly.instantiate(program, wasi.getImportObject());
process.exitCode = wasi.start(instance);
