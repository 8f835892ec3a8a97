// Times one job of a built plugin: node plugin.mjs PLUGIN STORE JOB ARGUMENT
// Its last line is the seconds and the peak megabytes. Opening the store is left out.
import { pathToFileURL } from "node:url";

const [plugin, folder, job, argument] = process.argv.slice(2);
const { scope, width, threshold, id, queries } = JSON.parse(argument);
const { MemoryStore } = await import(pathToFileURL(`${plugin}/dist/store.js`));
const store = new MemoryStore(folder);
await store.init(width);

async function timed(call) {
  const start = performance.now();
  await call();
  return (performance.now() - start) / 1000;
}

const jobs = {
  async search() {
    const times = [];
    for (const query of queries) {
      const queryVector = Array.from({ length: width }, () => Math.random() - 0.5);
      // At its default feedback weight, the plugin crashes on more than about 650 rows.
      const weights = { vectorWeight: 0.7, bm25Weight: 0.3, minScore: 0, feedbackWeight: 0 };
      const asked = { query, queryVector, scopes: [scope], limit: 10, ...weights };
      times.push(await timed(() => store.search(asked)));
    }
    return times.slice(1).sort((a, b) => a - b)[times.length >> 1];
  },
  delete: () =>
    timed(async () => {
      if (!(await store.deleteById(id, [scope]))) throw new Error("nothing was deleted");
    }),
  consolidate: () => timed(() => store.consolidateDuplicates(scope, threshold)),
};

console.log(JSON.stringify([await jobs[job](), process.resourceUsage().maxRSS * 1024e-6]));
process.exit(0);
