// How to check a store of your own. Here the one in memory stands in for it.
import { memoryStore, storeContract } from "handleguard/store";
import { test } from "vitest";

const store = memoryStore();
const connect = () => store;

for (const { name, run } of storeContract(connect)) test(name, run);
