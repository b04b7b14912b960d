// Times the redactor's patterns in Node. Reads a job as JSON on standard input, prints MB/s.
// Node only replaces matches: it skips the checks that spare lookalikes, makes a single pass,
// and looks for known secrets as plain text. The fastest of three forms counts.
import { readFileSync } from "node:fs";

const { patterns, secrets, texts, rounds } = JSON.parse(readFileSync(0, "utf8"));
const MARKER = "[redacted]";

const separate = patterns.map((pattern) => new RegExp(pattern, "g"));
const joined = new RegExp(patterns.join("|"), "g");
const forms = [
  (text) => text.replace(joined, MARKER),
  (text) => separate.reduce((rest, pattern) => rest.replace(pattern, MARKER), text),
  (text) =>
    separate.reduce(
      (rest, pattern) => (rest.search(pattern) < 0 ? rest : rest.replace(pattern, MARKER)),
      text,
    ),
];

let fastest = Infinity;
for (const form of forms) {
  for (let round = 0; round < rounds; round++) {
    const started = performance.now();
    for (const text of texts) {
      secrets.reduce((rest, secret) => rest.replaceAll(secret, MARKER), form(text));
    }
    fastest = Math.min(fastest, performance.now() - started);
  }
}
console.log(Buffer.byteLength(texts.join("")) / 1000 / fastest);
