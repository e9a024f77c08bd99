// A service on node:http and the Vercel `ai` SDK. It counts its chats, and streams its replies.
import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import { openai } from "@ai-sdk/openai";
import { stepCountIs, streamText, tool } from "ai";
import { z } from "zod";

const shop = process.env.SHOP_URL;
const histories = [];
let login;

const look_up = tool({
  description: "Find an order.",
  inputSchema: z.object({ order: z.string() }),
  async execute({ order }) {
    login ??= fetch(`${shop}/login`, { method: "POST" }).then((answer) => answer.json());
    const headers = { authorization: `Bearer ${(await login).access_token}` };
    return (await fetch(`${shop}/orders/${order}`, { headers })).text();
  },
});

createServer(async (request, response) => {
  const body = await json(request);
  const chat_id = body.chat_id ?? histories.push([]);
  const messages = histories[chat_id - 1];
  messages.push({ role: "user", content: body.message });
  const run = streamText({
    model: openai.chat("gpt-4o-mini"),
    system: "You are a shop's help desk.",
    messages,
    tools: { look_up },
    stopWhen: stepCountIs(5),
  });
  response.writeHead(200, { "content-type": "text/event-stream" });
  for await (const delta of run.textStream) {
    response.write(`data: ${JSON.stringify({ delta })}\n\n`);
  }
  messages.push(...(await run.response).messages);
  response.end(`data: ${JSON.stringify({ chat_id, at: new Date().toISOString() })}\n\n`);
}).listen(Number(process.argv[2]), "127.0.0.1");
