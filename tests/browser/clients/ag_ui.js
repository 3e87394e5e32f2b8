// A page that uses HttpAgent as docs/chat.md says, with the same `window.page` as use_chat.jsx.
import { HttpAgent } from "@ag-ui/client";

const { api, id, headers, history } = window.settings;
let error = null;
let busy = false;

// HttpAgent can only POST, so a resume swaps the request.
async function fetchOrResume(url, request) {
  if (!JSON.parse(request.body).forwardedProps.resume) return fetch(url, request);
  return fetch(`${url}${id}/stream`, { headers, signal: request.signal });
}

const agent = new HttpAgent({
  url: api,
  threadId: id,
  headers,
  initialMessages: history,
  fetch: fetchOrResume,
});
agent.subscribe({
  // A replay starts from the beginning, so drop what the page has of this answer.
  onRunStartedEvent: ({ event, messages }) => ({
    messages: messages.filter((message) => !message.id.startsWith(event.metadata.answerId)),
  }),
  onRunErrorEvent: ({ event }) => void (error = event.message),
});

function run(parameters) {
  busy = true;
  return agent
    .runAgent(parameters)
    .catch((failure) => (error ??= String(failure)))
    .finally(() => (busy = false));
}

function stateOf(call) {
  const result = agent.messages.find((message) => message.toolCallId === call.id);
  const waits = agent.pendingInterrupts.some((interrupt) => interrupt.toolCallId === call.id);
  return result?.metadata.outcome ?? (waits ? "waiting" : "running");
}

const contents = (role) =>
  agent.messages.filter((m) => m.role === role && m.content).map((m) => m.content);

Object.defineProperty(window, "page", {
  get: () => ({
    busy,
    error,
    history: agent.messages,
    texts: contents("assistant"),
    thoughts: contents("reasoning"),
    tools: agent.messages
      .flatMap((message) => message.toolCalls ?? [])
      .map((call) => [
        call.function.name,
        stateOf(call),
        JSON.parse(call.function.arguments || "{}"),
      ]),
    say: async (text, urls = []) => {
      // The client sends no message while it has an interrupt.
      for (const { id: interruptId } of agent.pendingInterrupts) {
        await run({ resume: [{ interruptId, status: "cancelled" }] });
      }
      const images = urls.map((url) => ({
        type: "image",
        source: { type: "data", value: url.split(",")[1], mimeType: "image/png" },
      }));
      const content = images.length ? [{ type: "text", text }, ...images] : text;
      agent.addMessage({ id: crypto.randomUUID(), role: "user", content });
      run();
    },
    decide: (approved) => {
      const interruptId = agent.pendingInterrupts[0].id;
      run({ resume: [{ interruptId, status: "resolved", payload: { approved } }] });
    },
    stop: () => fetch(`${api}${id}/stop`, { method: "POST", headers }).then(() => {}),
  }),
});

if (history.length) run({ forwardedProps: { resume: true } });
