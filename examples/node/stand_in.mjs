// A scripted stand-in for a model. Whatever is down is a P0.
import { createServer } from "node:http";
import { json } from "node:stream/consumers";

createServer(async (request, response) => {
  const { model, messages } = await json(request);
  const content = messages.at(-1).content.includes("down") ? "P0" : "P3";
  const choices = [{ index: 0, message: { role: "assistant", content }, finish_reason: "stop" }];
  response.setHeader("content-type", "application/json");
  response.end(JSON.stringify({ object: "chat.completion", model, choices }));
}).listen(8768, "127.0.0.1");
