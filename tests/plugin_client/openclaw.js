// Does with a store what OpenClaw's memory plugins do, and prints what it saw as JSON.
// Arguments: the store's folder, and a word to search for if the plugin has a word index.
import { connect, Index } from "@lancedb/lancedb";

const [folder, word] = process.argv.slice(2);
const table = await (await connect(folder)).openTable("memories");
const rows = await table.query().limit(100000).toArray();
const first = rows.find((row) => row.text.includes("Mosquitto"));
const sample = { ...first.toJSON(), vector: Array.from(first.vector) };

await table.add([{ ...sample, id: "added" }]);
const search = table.vectorSearch(sample.vector).distanceType(word ? "cosine" : "l2");
const nearest = await search.limit(3).toArray();
await table.delete("id = 'added'");

let found = [];
if (word) {
  if (!(await table.listIndices()).length) {
    await table.createIndex("text", { config: Index.fts({ withPosition: true }) });
  }
  found = await table.search(word, "fts").limit(10).toArray();
}
await table.optimize();

const texts = (list) => list.map((row) => row.text);
const count = await table.countRows();
console.log(JSON.stringify({ count, nearest: texts(nearest), found: texts(found) }));
