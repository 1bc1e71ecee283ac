// The shop as a process of its own. With STALL, `add` prints a line and then never returns.
import { handleguard } from "handleguard";
import { listen, onSdk2 } from "./http.js";
import { shop } from "./shop.js";

const { STORE, STALL } = process.env;
const handles = handleguard("shop", { store: STORE });
shop({}, async (tool) => {
  if (tool !== "add") return;
  if (STALL) await new Promise(() => console.log("stalled"));
  // Leaves room for another process to come between the read and the write.
  await new Promise((resume) => setTimeout(resume, 1));
})(handles);
await handles.ready();
console.log(`port ${(await listen(onSdk2(handles))).port}`);
