// A small client of the AI SDK's UI message stream. In React, useChat does all of this.

const CHAT = "support";
const TOOL_LABELS = { find_order: "Looking up your order" };
const messages = document.querySelector("#messages");
const form = document.querySelector("#ask");
const headers = {
  "Content-Type": "application/json",
  "X-CSRFToken": document.querySelector("[name=csrfmiddlewaretoken]").value,
};

// Text from the user or the model is only ever set as text.
function add(parent, tag, className, text = "") {
  const element = Object.assign(document.createElement(tag), { className, textContent: text });
  parent.append(element);
  messages.scrollTop = messages.scrollHeight;
  return element;
}

function answerFor(id) {
  return (
    document.getElementById(id) ?? Object.assign(add(messages, "div", "answer"), { id })
  );
}

function addApproval(answer, { id, tool, arguments: { number } }) {
  const card = Object.assign(add(answer, "div", "approval"), { id });
  const order = document.querySelector(`#orders [data-number="${Number(number)}"]`);
  add(card, "strong", "", `Refund order ${number}?`);
  if (order) {
    const details = [...order.querySelectorAll("strong, .total")].map((part) => part.textContent);
    add(card, "small", "", details.join(", "));
  }
  const choices = add(card, "div", "choices");
  for (const [label, approved] of [["Refund", true], ["Keep order", false]]) {
    add(choices, "button", approved ? "" : "quiet", label).onclick = () => {
      if (messages.ariaBusy === "true") return;
      const part = { type: `tool-${tool}`, state: "approval-responded", approval: { id, approved } };
      send({ id: answer.id, role: "assistant", parts: [part] });
    };
  }
}

function settle(card, outcome) {
  const choices = card?.querySelector(".choices");
  if (choices) choices.textContent = outcome;
}

async function* eventsOf(response) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let unread = "";
  for (let piece; !(piece = await reader.read()).done; ) {
    const lines = (unread + piece.value).split("\n");
    unread = lines.pop();
    for (const line of lines) if (line.startsWith("data: {")) yield JSON.parse(line.slice(6));
  }
}

async function show(response, isReplay, question) {
  const calls = new Map();
  let answer, text;
  for await (const event of eventsOf(response)) {
    const call = document.getElementById(event.toolCallId);
    switch (event.type) {
      case "start":
        if (answer) break; // a replay has a second one after a decision
        // The server saves a question with its answer, so a reload before then needs it from here.
        if (question) sessionStorage[event.messageId] = question;
        else if (!document.getElementById(event.messageId) && sessionStorage[event.messageId]) {
          add(messages, "div", "question", sessionStorage[event.messageId]);
        }
        answer = answerFor(event.messageId);
        if (isReplay) answer.replaceChildren();
        break;
      case "text-start":
        text = add(answer, "p", "");
        break;
      case "text-delta":
        add(text, "span", "", event.delta);
        break;
      case "tool-input-available":
        calls.set(event.toolCallId, { tool: event.toolName, arguments: event.input });
        if (event.toolName in TOOL_LABELS) {
          add(answer, "div", "tool", TOOL_LABELS[event.toolName]).id = event.toolCallId;
        }
        break;
      case "tool-approval-request":
        addApproval(answer, { id: event.approvalId, ...calls.get(event.toolCallId) });
        break;
      case "tool-output-available":
      case "tool-output-error":
        call?.classList.add("finished");
        settle(call, "Approved");
        break;
      case "tool-output-denied":
        settle(call, "Declined");
        break;
      case "abort":
        return add(answer, "div", "note", "Stopped.");
      case "error":
        throw new Error(event.errorText);
      case "finish":
        return;
    }
  }
  throw new Error("The connection was lost. Reload the page to get the answer.");
}

function setBusy(busy) {
  messages.ariaBusy = String(busy);
  form.send.hidden = form.send.disabled = busy;
  form.stop.hidden = !busy;
}

async function follow(request, { isReplay, question }) {
  setBusy(true);
  try {
    const response = await request;
    if (!response.ok) {
      const isSentence = response.headers.get("Content-Type")?.startsWith("text/plain");
      throw new Error(isSentence ? await response.text() : "Something went wrong. Reload the page.");
    }
    if (response.status !== 204) await show(response, isReplay, question);
  } catch (error) {
    add(messages, "div", "error", error.message).role = "alert";
  }
  // Also after an error, as a refund may have gone through before it.
  await refreshOrders().catch(() => {});
  setBusy(false);
}

function send(message, question) {
  const body = JSON.stringify({ id: CHAT, message });
  return follow(fetch("chat/", { method: "POST", headers, body }), { question });
}

async function refreshOrders() {
  const page = new DOMParser().parseFromString(await (await fetch(".")).text(), "text/html");
  const orders = page.querySelector("#orders");
  if (orders) document.querySelector("#orders").replaceWith(orders);
}

form.onsubmit = (event) => {
  event.preventDefault();
  const text = form.text.value.trim();
  if (!text) return;
  form.reset();
  add(messages, "div", "question", text);
  const id = crypto.getRandomValues(new Uint32Array(2)).join("-");
  send({ id, role: "user", parts: [{ type: "text", text }] }, text);
};
form.stop.onclick = () => fetch(`chat/${CHAT}/stop`, { method: "POST", headers });

const saved = JSON.parse(document.querySelector("#history").textContent);
for (const turn of saved) {
  if (turn.question) add(messages, "div", "question", turn.question);
  const answer = answerFor(turn.answer_id);
  if (turn.approved !== null) {
    settle([...answer.querySelectorAll(".approval")].at(-1), turn.approved ? "Approved" : "Declined");
  }
  if (turn.answer) add(answer, "p", "", turn.answer);
  if (turn.pending) addApproval(answer, turn.pending);
}

// Picks up an answer that was still being made when the page was left.
follow(fetch(`chat/${CHAT}/stream`), { isReplay: true });
