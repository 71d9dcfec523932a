// Written by `ooo setup`, which replaces any change.
// Opens a child session for each request of an Ouroboros job, and hands the replies back.
import { execFile } from "node:child_process"
import { randomBytes } from "node:crypto"

const OOO = __OOO__
const MAX_PAYLOADS = 10

function ooo(words, input = "") {
  const options = { env: { ...process.env, ...OOO.variables }, maxBuffer: 2 ** 28 }
  return new Promise((resolve, reject) => {
    const done = (error, stdout) => (error ? reject(error) : resolve(stdout))
    const child = execFile(OOO.executable, ["mcp", ...words], options, done)
    child.stdin.on("error", () => {}).end(input)
  })
}

function envelopeIn(output) {
  try {
    const { _subagent, _subagents, ...shape } = JSON.parse(output.content?.[0]?.text ?? output.output)
    const payloads = _subagent ? [_subagent] : _subagents
    return Array.isArray(payloads) ? { payloads: payloads.slice(0, MAX_PAYLOADS), shape } : null
  } catch {
    return null
  }
}

// The client returns its failures.
async function data(request) {
  const { data, error } = await request
  if (error) throw new Error(error.data?.message ?? JSON.stringify(error))
  return data
}

// OpenCode sorts parts by id, which begins with the time.
function newPartId() {
  const time = BigInt.asUintN(48, BigInt(Date.now()) * 4096n)
  return `prt_${time.toString(16).padStart(12, "0")}${randomBytes(7).toString("hex")}`
}

function replyFrom(messages) {
  const steps = messages.filter((each) => each.info.role === "assistant")
  const sum = (pick) => steps.reduce((total, each) => total + pick(each.info), 0)
  const last = steps.at(-1)
  const error = last ? last.info.error : { name: "it gave no reply" }
  return {
    text: (last?.parts ?? []).flatMap((part) => (part.type === "text" ? [part.text] : [])).join(""),
    error: error && (error.data?.message || error.name),
    status: error?.name === "ProviderAuthError" ? 401 : error?.data?.statusCode,
    input_tokens: sum(({ tokens }) => tokens.input + tokens.cache.read + tokens.cache.write),
    output_tokens: sum(({ tokens }) => tokens.output + tokens.reasoning),
    cost_usd: sum(({ cost }) => cost) || null,
  }
}

// By child session, what to do when it waits to try its provider again. OpenCode starts the plugin
// once for each folder, and tells only the one for the child's copy, so all of them share this.
const onRetry = new Map()

export const OuroborosBridge = async ({ client }) => {
  const opened = new Set()
  // By job, the way to stop each child that is at work, by its request.
  const atWork = new Map()

  async function parentOf({ sessionID, callID }) {
    const messages = await data(client.session.messages({ path: { id: sessionID } }))
    const { info } = messages.findLast((each) => each.parts.some((part) => part.callID === callID))
    const model = { providerID: info.providerID, modelID: info.modelID }
    return { sessionID, messageID: info.id, model }
  }

  function paneFor({ sessionID, messageID }, payload, child) {
    const id = newPartId()
    const part = { id, sessionID, messageID, type: "tool", tool: "task", callID: `call_${id}` }
    // The parent's model is sent this again with every turn, so it gets no whole prompt.
    const input = { description: payload.title, prompt: payload.title, subagent_type: payload.agent }
    const shared = { input, title: payload.title, metadata: { sessionId: child } }
    const url = `/session/${sessionID}/message/${messageID}/part/${id}`
    const start = Date.now()
    return (state) => {
      const time = state.status === "running" ? { start } : { start, end: Date.now() }
      const body = { ...part, state: { ...shared, ...state, time } }
      return client._client.patch({ url, body }).catch(() => {})
    }
  }

  async function converse(session, payload, parent, stop) {
    const [providerID, ...rest] = payload.model?.split("/") ?? []
    const model = rest.length ? { providerID, modelID: rest.join("/") } : parent.model
    const body = { agent: payload.agent, model, parts: [{ type: "text", text: payload.prompt }] }
    const seconds = payload.timeout?.seconds ?? 1200
    const timer = setTimeout(stop, Number(process.env.OUROBOROS_CHILD_TIMEOUT_MS) || seconds * 1000)
    try {
      await data(client.session.prompt({ ...session, body }))
      return replyFrom(await data(client.session.messages(session)))
    } catch (error) {
      return { error: error.message }
    } finally {
      clearTimeout(timer)
    }
  }

  async function handIn({ job_id, request_id }, reply) {
    if (!job_id) return
    // It fails only if the job has stopped waiting.
    await ooo(["answer", job_id, request_id], JSON.stringify(reply)).catch(() => {})
    atWork.get(job_id)?.delete(request_id)
  }

  // Returns the child's id as soon as it exists. Its work goes on by itself.
  async function open(payload, parent) {
    const context = payload.context ?? {}
    if (context.request_id && opened.has(context.request_id)) return null
    opened.add(context.request_id)
    const query = context.directory ? { directory: context.directory } : {}
    const rules = Object.entries(context.permission ?? {})
    const permission = rules.map(([name, action]) => ({ permission: name, pattern: "*", action }))
    const body = { parentID: parent.sessionID, title: payload.title, permission }
    const child = await data(client.session.create({ body, query })).catch(async (error) => {
      await handIn(context, { error: error.message })
      throw error
    })
    const session = { path: { id: child.id }, query }
    let stopped = {}
    const stop = () => {
      stopped = { error: "it was stopped" }
      client.session.abort(session).catch(() => {})
    }
    atWork.get(context.job_id)?.set(context.request_id, stop)
    // OpenCode would wait for hours. The job knows its time limit, so a long wait is left to it.
    if (context.job_id) {
      onRetry.set(child.id, ({ message, attempt, next }) => {
        if (attempt < 3 && next - Date.now() < 10_000) return
        stop()
        stopped = { error: message, attempt, retry_at: next / 1000 }
      })
    }
    const show = paneFor(parent, payload, child.id)
    await show({ status: "running" })
    converse(session, payload, parent, stop).then(async (told) => {
      onRetry.delete(child.id)
      const reply = { ...told, ...stopped }
      const output = reply.text?.slice(-1000)
      await show(reply.error ? { status: "error", error: reply.error } : { status: "completed", output })
      await handIn(context, { ...reply, session_id: child.id })
    })
    return child.id
  }

  // A job asks again and again: for a plan, the work, a judgement.
  async function follow(job, parent) {
    const children = atWork.get(job)
    let known = []
    try {
      for (;;) {
        const next = JSON.parse(await ooo(["children", job, ...known.map((id) => `--known=${id}`)]))
        known = next.payloads.map((payload) => payload.context.request_id)
        for (const [id, stop] of children) if (!known.includes(id)) stop()
        if (next.is_terminal) return
        await Promise.allSettled(next.payloads.map((payload) => open(payload, parent)))
      }
    } finally {
      atWork.delete(job)
    }
  }

  return {
    event: async ({ event: { type, properties } }) => {
      if (type === "session.status" && properties.status.type === "retry") {
        onRetry.get(properties.sessionID)?.(properties.status)
      }
    },
    "tool.execute.after": async (input, output) => {
      // Any other tool's output is somebody else's text, whatever it looks like.
      const envelope = input.tool.startsWith("ouroboros_ouroboros_") && envelopeIn(output)
      if (!envelope) return
      const { payloads, shape } = envelope
      const parent = await parentOf(input)
      const isNew = shape.job_id && !atWork.has(shape.job_id)
      if (isNew) atWork.set(shape.job_id, new Map())
      const results = await Promise.allSettled(payloads.map((payload) => open(payload, parent)))
      if (isNew) follow(shape.job_id, parent).catch(() => {})
      const text = JSON.stringify(shape)
      if (output.content) output.content = [{ type: "text", text }]
      else output.output = text
      output.metadata = {
        ...output.metadata,
        ouroboros_response_shape: shape,
        ouroboros_children: results.flatMap((each) => each.value ?? []),
        ouroboros_dispatch_failed: results.flatMap((each) => each.reason?.message ?? []),
      }
    },
  }
}
