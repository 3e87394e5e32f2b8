// A page that uses useChat as docs/chat.md says. `window.page` is how a test drives and reads it.
import { useChat } from "@ai-sdk/react";
import { DefaultChatTransport, lastAssistantMessageIsCompleteWithApprovalResponses } from "ai";
import { createRoot } from "react-dom/client";

const { api, id, headers, history } = window.settings;
const transport = new DefaultChatTransport({ api, headers });

function Chat() {
  const chat = useChat({
    id,
    transport,
    messages: history,
    resume: true,
    sendAutomaticallyWhen: lastAssistantMessageIsCompleteWithApprovalResponses,
  });
  const parts = chat.messages.filter((m) => m.role === "assistant").flatMap((m) => m.parts);
  const asked = parts.find((part) => part.state === "approval-requested");
  window.page = {
    busy: ["submitted", "streaming"].includes(chat.status),
    error: chat.error?.message ?? null,
    history: chat.messages,
    texts: parts.filter((part) => part.type === "text").map((part) => part.text),
    thoughts: parts.filter((part) => part.type === "reasoning").map((part) => part.text),
    tools: parts
      .filter((part) => part.type.startsWith("tool-"))
      .map((part) => [part.type.slice(5), stateOf(part), part.input]),
    say: (text, urls = []) => {
      const files = urls.map((url) => ({ type: "file", mediaType: "image/png", url }));
      chat.sendMessage({ text, files });
    },
    decide: (approved) => chat.addToolApprovalResponse({ id: asked.approval.id, approved }),
    send: () => void chat.sendMessage(),
    stop: () => fetch(`${api}${id}/stop`, { method: "POST", headers }).then(() => {}),
  };
  return null;
}

const stateOf = (part) =>
  part.errorText?.startsWith("The run ended") ? "interrupted" : STATES[part.state];

const STATES = {
  "input-available": "running",
  "approval-requested": "waiting",
  "approval-responded": "running",
  "output-available": "completed",
  "output-error": "failed",
  "output-denied": "rejected",
};

createRoot(document.getElementById("root")).render(<Chat />);
