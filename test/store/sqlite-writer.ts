// Adds one to a counter in the default store, again and again, and prints each number that it has committed.
import { writeSync } from "node:fs";
import { loadKeyring } from "../../src/store/home.js";
import { openStore } from "../../src/store/open.js";
import { Vault } from "../../src/store/vault.js";

const store = await openStore();
const vault = await Vault.open(store, loadKeyring());
writeSync(1, `${vault.hash("same")}\n`);
for (let left = Number(process.argv[2]); left > 0; left--) {
  const count = await vault.update(["a", "b"], ([a]) => {
    const value = String(Number(a) + 1);
    return {
      write: [
        { key: "a", value },
        { key: "b", value },
      ],
      result: value,
    };
  });
  writeSync(1, `${count}\n`);
}
await store.close();
