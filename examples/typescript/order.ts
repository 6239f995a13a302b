// An agent that reads an order, uses a function of this program's, and gives a typed answer.
// Usage, with Node 22.18+: node order.ts "Ada wants 3 trays of 20 eggs."

import { Client, tool } from "swb";
import { z } from "zod";

const boxes = tool({
  name: "boxes",
  description: "How many boxes of twelve these eggs fill.",
  input: z.object({ eggs: z.int() }),
  run: ({ eggs }) => Math.floor(eggs / 12),
});

const Order = z.object({ customer: z.string(), eggs: z.int(), boxes: z.int() });

const swb = new Client();
const { output } = await swb.ask(`Work out this order: ${process.argv.slice(2).join(" ")}`, {
  tools: [boxes],
  output: Order,
});
console.log(`${output.customer}: ${output.eggs} eggs in ${output.boxes} boxes`);
