// Makes memdeck the memory of OpenCode 1 and 2. `memdeck connect opencode` wrote this file, and
// `memdeck disconnect opencode` removes it. Connecting again replaces any change made here.
//
// Whatever goes wrong, the turn goes on without memory, and `memdeck doctor` reports it later.

import { spawn } from "node:child_process"
import fs from "node:fs"
import path from "node:path"
import readline from "node:readline"

const SETTINGS = {}

const COLD_WAIT_MS = 20_000
const RECALL_WAIT_MS = 3_000
const WRITE_WAIT_MS = 10_000
const CROSSING_MS = 100
const RESTART_PAUSE_MS = 30_000
const MOST_SERVERS = 4
const MOST_LOG_BYTES = 200_000
const SUBAGENT_PREFACE = /^You are a subagent spawned by another session\.\n/

/** The servers that are running, the least recently used first. Each takes a few hundred MB. */
const running = new Set()

/** A call that got no answer. Its message is the cause, in the word that memdeck reads. */
class Missed extends Error {}

/** One `memdeck mcp`, which runs in a project's folder and so knows its scope and settings. */
class Server {
  child = null
  waiting = new Map()
  lastId = 0
  isWarm = false
  overdueSince = null
  failure = { cause: "", at: -Infinity }

  constructor(folder) {
    this.folder = folder
  }

  start() {
    const [program, ...words] = SETTINGS.command
    const child = spawn(program, words, {
      cwd: this.folder,
      env: { ...process.env, ...SETTINGS.environment },
      stdio: ["pipe", "pipe", "ignore"],
      windowsHide: true,
    })
    this.child = child
    this.isWarm = false
    this.overdueSince = null
    child.on("error", () => this.ended(child, "missing"))
    child.on("close", () => this.ended(child, "stopped"))
    child.stdin.on("error", () => {})
    readline.createInterface({ input: child.stdout }).on("line", (line) => this.received(line))

    const clientInfo = { name: "opencode", version: "1" }
    const params = { protocolVersion: "2025-06-18", capabilities: {}, clientInfo }
    this.ready = this.request(++this.lastId, "initialize", params)
    this.ready.then(() => this.send({ method: "notifications/initialized" })).catch(() => {})

    running.add(this)
    const others = [...running].slice(0, -MOST_SERVERS)
    others.find((server) => !server.waiting.size)?.stop()
  }

  /** End the server's input. It then writes what it has not yet logged, and exits. */
  stop() {
    running.delete(this)
    this.child?.stdin.end()
    this.child = null
  }

  /** Call a tool and return MCP's result, or throw `Missed`. */
  async call(name, args) {
    this.requireRunning()
    const isRecall = name === "memory_recall"
    // A recall is of no use once its turn has gone on, but a write is still worth making.
    if (this.overdueSince && isRecall) throw new Missed("slow")
    const id = ++this.lastId
    let gaveUp = false
    const answer = this.ready.then(() => {
      if (gaveUp) return null
      return this.request(id, "tools/call", { name, arguments: args })
    })
    const warmWait = isRecall ? RECALL_WAIT_MS : WRITE_WAIT_MS
    const wait = this.isWarm ? warmWait : COLD_WAIT_MS
    let result = await within(answer, this.overdueSince ? 0 : wait)
    // If OpenCode itself was busy, the answer may be waiting to be read.
    result ??= await within(answer, CROSSING_MS)
    if (result) {
      this.isWarm = true
      return result
    }
    if (isRecall) {
      gaveUp = true
      this.waiting.delete(id)
      this.send({ method: "notifications/cancelled", params: { requestId: id } })
    }
    this.overdueSince ??= Date.now()
    this.send({ id: ++this.lastId, method: "ping" })
    throw new Missed("slow")
  }

  /** Replace a server that is frozen or gone, or throw if the last one has only just failed. */
  requireRunning() {
    if (this.child && this.overdueSince && Date.now() - this.overdueSince > RESTART_PAUSE_MS) {
      this.child.kill("SIGKILL")
      this.child = null
    }
    if (!this.child) {
      if (Date.now() - this.failure.at < RESTART_PAUSE_MS) throw new Missed(this.failure.cause)
      this.start()
    }
    running.delete(this)
    running.add(this)
  }

  request(id, method, params) {
    return new Promise((resolve, reject) => {
      this.waiting.set(id, { resolve, reject, child: this.child })
      this.send({ id, method, params })
    })
  }

  send(message) {
    this.child?.stdin.write(JSON.stringify({ jsonrpc: "2.0", ...message }, wellFormed) + "\n")
  }

  received(line) {
    let message
    try {
      message = JSON.parse(line)
    } catch {
      return
    }
    this.overdueSince = null
    const call = this.waiting.get(message?.id)
    this.waiting.delete(message?.id)
    if (message?.result) call?.resolve(message.result)
    else call?.reject(new Missed("failed"))
  }

  ended(child, cause) {
    for (const [id, call] of this.waiting) {
      if (call.child !== child) continue
      this.waiting.delete(id)
      call.reject(new Missed(cause))
    }
    if (child !== this.child) return
    this.failure = { cause, at: Date.now() }
    this.stop()
  }
}

/** Recall and capture for one project, whichever version of OpenCode reports its turns. */
class Memory {
  /** The prompts that have had no recall yet, and the blocks that were given, by session. */
  sessions = new Map()

  constructor(folder) {
    this.server = new Server(folder)
    try {
      this.server.start()
    } catch {
      // The first turn tries again, and records the failure.
    }
  }

  notePrompt(sessionId, messageId, text) {
    if (!this.sessions.has(sessionId)) {
      this.sessions.set(sessionId, { prompts: new Map(), blocks: new Map() })
    }
    if (text.trim()) this.sessions.get(sessionId).prompts.set(messageId, text)
  }

  /**
   * Return the block for each of these messages that has one, after a recall for any new prompt.
   *
   * OpenCode does not save a block, so it is attached to the same message at every step. Earlier
   * messages then stay the same, as a prompt cache needs. Only here is it known which of them
   * have survived a compaction or an undo.
   */
  async blocksFor(sessionId, messageIds) {
    const { prompts, blocks } = this.sessions.get(sessionId) ?? {}
    if (!prompts) return new Map()
    for (const id of blocks.keys()) {
      if (!messageIds.includes(id)) blocks.delete(id)
    }
    for (const id of messageIds.filter((each) => prompts.has(each))) {
      const query = prompts.get(id)
      prompts.delete(id)
      const kept = [...blocks.values()].flatMap((block) => block.recallId ?? [])
      const result = await this.tryTo("recall", { query, session: sessionId, kept })
      if (!result) continue
      const { recall_id: recallId, outdated } = result._meta.memdeck
      for (const [earlier, block] of blocks) {
        if (outdated.includes(block.recallId)) blocks.delete(earlier)
      }
      const text = result.content[0].text
      if (text) blocks.set(id, { recallId, text: `\n\n${text}` })
    }
    return blocks
  }

  async capture(sessionId, texts) {
    const text = texts.join("\n")
    if (text.trim()) await this.tryTo("capture", { text, session: sessionId })
  }

  /** Run a tool that the model called, and return what the model is to read. */
  async runTool(tool, args, sessionId) {
    try {
      const session = tool.takesSession ? { session: sessionId } : {}
      const result = await this.server.call(tool.name, { ...args, ...session })
      return result.content[0].text
    } catch {
      return "memdeck did not answer. Go on without it."
    }
  }

  async tryTo(step, args) {
    try {
      const result = await this.server.call(`memory_${step}`, args)
      if (!result.isError) return result
      recordMiss(step, "failed")
    } catch (error) {
      recordMiss(step, error instanceof Missed ? error.message : "missing")
    }
    return null
  }
}

/** Return the hooks for OpenCode 1. */
async function server({ directory }) {
  const memory = new Memory(directory)
  const replies = new Map()
  const subagents = new Set()
  const compactions = new Map()
  const captures = new Set()
  let hasOldPlugin = false

  const tools = SETTINGS.tools.map((tool) => [
    tool.name,
    {
      description: tool.description,
      args: tool.schema.properties,
      execute: (args, { sessionID }) => memory.runTool(tool, args, sessionID),
    },
  ])

  return {
    tool: Object.fromEntries(tools),

    // A project's own settings can load the old plugin. With both, all would happen twice.
    async config({ plugin = [] }) {
      hasOldPlugin = plugin.some((entry) => String(entry).includes(SETTINGS.oldPlugin))
      if (hasOldPlugin) memory.server.stop()
    },

    async "chat.message"({ sessionID }, { message, parts }) {
      if (hasOldPlugin) return recordMiss("recall", "old-plugin")
      const typed = parts.filter((part) => part.type === "text" && !part.synthetic)
      memory.notePrompt(sessionID, message.id, typed.map((part) => part.text).join("\n"))
      compactions.delete(sessionID)
    },

    async "experimental.session.compacting"({ sessionID }) {
      compactions.set(sessionID, "requested")
    },

    async "experimental.chat.messages.transform"(_, { messages }) {
      const sessionID = messages[0]?.info.sessionID
      if (compactions.get(sessionID) === "requested") {
        // A summary is saved, so a memory that got into one could never be taken out.
        compactions.set(sessionID, "summarising")
        return
      }
      compactions.delete(sessionID)
      const blocks = await memory.blocksFor(sessionID, messages.map(({ info }) => info.id))
      messages.forEach((message, index) => {
        const messageID = message.info.id
        if (!blocks.has(messageID)) return
        const { text } = blocks.get(messageID)
        const part = { id: `prt_memdeck_${messageID}`, sessionID, messageID, type: "text", text }
        messages[index] = { ...message, parts: [...message.parts, { ...part, synthetic: true }] }
      })
    },

    async "experimental.text.complete"({ sessionID }, { text }) {
      if (hasOldPlugin || compactions.has(sessionID) || subagents.has(sessionID)) return
      replies.set(sessionID, [...(replies.get(sessionID) ?? []), text])
    },

    async event({ event: { type, properties } }) {
      if (type.startsWith("session.") && properties.info?.parentID) {
        subagents.add(properties.info.id)
      }
      if (type !== "session.idle") return
      const capture = memory.capture(properties.sessionID, replies.get(properties.sessionID) ?? [])
      replies.delete(properties.sessionID)
      captures.add(capture)
      await capture
      captures.delete(capture)
    },

    async dispose() {
      await Promise.all(captures)
      memory.server.stop()
    },
  }
}

/** Register the hooks for OpenCode 2. OpenCode 1 calls this too, without `session`. */
async function setup({ session, tool: tools, location }) {
  if (!session) return
  const memory = new Memory(location.directory)

  await tools.transform((editor) => {
    for (const tool of SETTINGS.tools) {
      editor.add({
        name: tool.name,
        description: tool.description,
        input: tool.schema,
        options: { codemode: false },
        execute: async (args, { sessionID }) => ({
          content: await memory.runTool(tool, args, sessionID),
        }),
      })
    }
  })

  await session.hook("prompt", async ({ sessionID, messageID, prompt }) => {
    memory.notePrompt(sessionID, messageID, prompt.text.replace(SUBAGENT_PREFACE, ""))
  })

  await session.hook("context", async ({ sessionID, messages }) => {
    const blocks = await memory.blocksFor(sessionID, messages.map(({ id }) => id))
    messages.forEach((message, index) => {
      if (!blocks.has(message.id)) return
      const part = { type: "text", text: blocks.get(message.id).text }
      messages[index] = { ...message, content: [...message.content, part] }
    })
  })

  await session.hook("experimental.idle", async ({ sessionID }) => {
    // A subagent reports to its parent, whose own reply is captured.
    if ((await session.get({ sessionID })).parentID) return
    const messages = await session.context({ sessionID })
    const start = messages.findLastIndex(({ type }) => type === "user" || type === "idle")
    const steps = messages.slice(start + 1).filter(({ type }) => type === "assistant")
    const parts = steps.flatMap(({ content }) => content).filter(({ type }) => type === "text")
    await memory.capture(sessionID, parts.map(({ text }) => text))
  })

  return () => memory.server.stop()
}

/** Return the promise's value, or null if it takes longer. */
function within(promise, milliseconds) {
  let timer
  const late = new Promise((resolve) => (timer = setTimeout(resolve, milliseconds, null)))
  return Promise.race([promise, late]).finally(() => clearTimeout(timer))
}

/** Mend half a surrogate pair, for which the server would drop the whole message. */
function wellFormed(_, value) {
  return typeof value === "string" ? value.toWellFormed() : value
}

/** Note that a step was left out. The line holds nothing of the conversation. */
function recordMiss(step, cause) {
  const file = SETTINGS.missedLog
  try {
    fs.mkdirSync(path.dirname(file), { recursive: true })
    fs.appendFileSync(file, JSON.stringify({ at: Date.now(), step, cause }) + "\n")
    if (fs.statSync(file).size > MOST_LOG_BYTES) {
      fs.writeFileSync(file, fs.readFileSync(file).subarray(MOST_LOG_BYTES / 2))
    }
  } catch {
    // The turn matters more than the record of it.
  }
}

export default { id: "memdeck", server, setup }
