// A provider that answers Chat Completions at once and keeps a bill. The simulator would be the bottleneck here.
// node mock.mjs PORT INPUT_PRICE OUTPUT_PRICE SLOW_EVENTS
import { createServer } from "node:http";

const [port, inputPrice, outputPrice, slowEvents] = process.argv.slice(2).map(Number);
const EVENTS = 50;
const SLOW_INTERVAL_MS = 50;
const HEAD = { id: "chatcmpl-bench", created: 1800000000, model: "gpt-bench" };

let bill = { calls: 0, micros: 0, most_open: 0 };
let open = 0;

const event = (fields) => `data: ${JSON.stringify({ ...HEAD, object: "chat.completion.chunk", ...fields })}\n\n`;
const delta = (fields, finish_reason = null) => event({ choices: [{ index: 0, delta: fields, finish_reason }] });
const FIRST = delta({ role: "assistant", content: "" });
const WORD = delta({ content: "word " });
const LAST = [delta({ content: "The end." }), delta({}, "stop")];
// With the usage and [DONE], these make `count` events.
const opening = (count) => [FIRST, ...Array(count - 5).fill(WORD), ...LAST].map((text) => Buffer.from(text));
const QUICK = opening(EVENTS);
const SLOW = opening(slowEvents);

function charge(body, completion_tokens) {
  const prompt_tokens = Math.ceil(body.length / 4);
  bill.calls += 1;
  bill.micros += prompt_tokens * inputPrice + completion_tokens * outputPrice;
  return { prompt_tokens, completion_tokens, total_tokens: prompt_tokens + completion_tokens };
}

function sendJson(response, value) {
  const text = JSON.stringify(value);
  response.writeHead(200, { "content-type": "application/json", "content-length": text.length }).end(text);
}

function answer(body, response) {
  if (!body.includes('"stream":true') && !body.includes('"stream": true')) {
    const choice = { index: 0, message: { role: "assistant", content: "Hello. The end." }, finish_reason: "stop" };
    return sendJson(response, { ...HEAD, object: "chat.completion", choices: [choice], usage: charge(body, 5) });
  }
  const isSlow = body.length < 1000 && body.includes("slowly");
  const events = [...(isSlow ? SLOW : QUICK)];
  events.push(event({ choices: [], usage: charge(body, events.length) }), "data: [DONE]\n\n");
  response.writeHead(200, { "content-type": "text/event-stream" });
  if (!isSlow) {
    for (const one of events) response.write(one);
    return response.end();
  }
  bill.most_open = Math.max(bill.most_open, ++open);
  const timer = setInterval(() => {
    response.write(events.shift());
    if (events.length) return;
    clearInterval(timer);
    open -= 1;
    response.end();
  }, SLOW_INTERVAL_MS);
}

const server = createServer({ keepAliveTimeout: 3_600_000 }, (request, response) => {
  // Reading the bill starts a new one.
  if (request.url === "/bill") {
    sendJson(response, bill);
    bill = { calls: 0, micros: 0, most_open: 0 };
    return;
  }
  const chunks = [];
  request.on("data", (chunk) => chunks.push(chunk)).on("end", () => answer(Buffer.concat(chunks), response));
});
server.listen({ host: "127.0.0.1", port, backlog: 4096 });
