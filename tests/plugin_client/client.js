// Uses a store the way the plugin does: tables opened once and never refreshed, and every update
// a delete followed by an append. Reads one JSON request a line, and answers each with one line.
import { randomUUID } from "node:crypto";
import { createInterface } from "node:readline";
import { connect } from "@lancedb/lancedb";

const database = await connect(process.argv[2]);
const memories = await database.openTable("memories");
const events = await database.openTable("effectiveness_events");
const schema = await memories.schema();
const columns = new Set(schema.fields.map((field) => field.name));
const width = schema.fields.find((field) => field.name === "vector").type.listSize;

const quoted = (text) => `'${text.replaceAll("'", "''")}'`;
const known = (row) => Object.fromEntries(Object.entries(row).filter(([name]) => columns.has(name)));

async function visible() {
  const hidden = columns.has("status") ? "status != 'disabled' AND status != 'merged' AND " : "";
  const filter = `${hidden}NOT (metadataJson LIKE '%"status":"merged"%')`;
  const rows = await memories.query().where(filter).limit(100000).toArray();
  return rows.map((row) => {
    if (row.tags) JSON.parse(row.tags);
    const plain = Object.entries(row.toJSON()).map(([name, value]) => [
      name,
      typeof value === "bigint" ? Number(value) : value,
    ]);
    const { citationTimestamp, ...rest } = Object.fromEntries(plain);
    return { ...rest, vector: Array.from(row.vector) };
  });
}

async function rewrite(id, change) {
  const row = (await visible()).find((candidate) => candidate.id === id);
  if (!row) return false;
  await memories.delete(`id = ${quoted(id)}`);
  await memories.add([{ ...row, ...change(row) }]);
  return true;
}

const requests = {
  read: async () => (await visible()).map(({ id, text, scope }) => ({ id, text, scope })),
  recall: ({ id }) =>
    rewrite(id, (row) => ({ lastRecalled: Date.now(), recallCount: row.recallCount + 1 })),
  rescope: ({ id, scope }) => rewrite(id, () => ({ scope })),
  forget: ({ id }) => rewrite(id, () => ({ status: "disabled" })),
  indexes: async () => (await memories.listIndices()).map((index) => index.name).sort(),
  async capture({ text, scope }) {
    const [id, timestamp] = [randomUUID(), Date.now()];
    await memories.add([
      known({
        id, text, scope, timestamp,
        vector: Array.from({ length: width }, (_, place) => Math.sin(place + text.length)),
        category: "other", importance: 0.65, schemaVersion: 1, status: "active",
        lastRecalled: 0, recallCount: 0, projectCount: 0,
        embeddingModel: "client", vectorDim: width, metadataJson: "{}",
      }),
    ]);
    await events.add([
      { id: randomUUID(), type: "capture", outcome: "stored", memoryId: id, text, scope, timestamp },
    ]);
    await events.query().limit(100000).toArray();
    return id;
  },
};

console.log(JSON.stringify({ result: "ready" }));
for await (const line of createInterface({ input: process.stdin })) {
  const { request, ...parameters } = JSON.parse(line);
  try {
    console.log(JSON.stringify({ result: await requests[request](parameters) }));
  } catch (error) {
    console.log(JSON.stringify({ error: String(error) }));
  }
}
