import { createCipheriv, createDecipheriv, createHmac, createSecretKey, randomFillSync } from "node:crypto";
import { hchacha, xchacha20poly1305 } from "@noble/ciphers/chacha.js";
import { u32 } from "@noble/ciphers/utils.js";
import type { Primitives } from "./primitives.js";

const TAG_BYTES = 16;
const SIGMA = u32(new TextEncoder().encode("expand 32-byte k"));
/** Below this, setting OpenSSL up costs more than it saves. */
const SHORT_BYTES = 384;
const POOL_BYTES = 4096;

let pool = Buffer.alloc(0);

/** Drawn in bulk, as Node does for `randomUUID`: each draw costs far more than its bytes. None is given out twice. */
function random(length: number): Uint8Array {
  if (pool.length < length) pool = randomFillSync(Buffer.alloc(Math.max(POOL_BYTES, length)));
  const bytes = pool.subarray(0, length);
  pool = pool.subarray(length);
  return bytes;
}

/** OpenSSL has ChaCha20-Poly1305 only. Section 2 of draft-irtf-cfrg-xchacha-03 gives the key and nonce for it. */
const opensslAead: Primitives["aead"] = (key, nonce, associated) => {
  const subkey = new Uint8Array(key);
  hchacha(SIGMA, u32(subkey), u32(new Uint8Array(nonce.subarray(0, 16))), u32(subkey));
  const iv = new Uint8Array(12);
  iv.set(nonce.subarray(16), 4);
  const parameters = ["chacha20-poly1305", subkey, iv, { authTagLength: TAG_BYTES }] as const;
  return {
    encrypt(plain) {
      const cipher = createCipheriv(...parameters).setAAD(associated, { plaintextLength: plain.length });
      return Buffer.concat([cipher.update(plain), cipher.final(), cipher.getAuthTag()]);
    },
    decrypt(sealed) {
      const text = sealed.subarray(0, -TAG_BYTES);
      const cipher = createDecipheriv(...parameters).setAAD(associated, { plaintextLength: text.length });
      cipher.setAuthTag(sealed.subarray(-TAG_BYTES));
      return Buffer.concat([cipher.update(text), cipher.final()]);
    },
  };
};

/** OpenSSL's, where those are faster than the portable ones. */
export const nodePrimitives: Primitives = {
  hmac(key) {
    const secret = createSecretKey(key);
    return (text) => createHmac("sha256", secret).update(text).digest("hex");
  },
  aead(key, nonce, associated) {
    const cipherFor = ({ length }: Uint8Array) =>
      (length < SHORT_BYTES ? xchacha20poly1305 : opensslAead)(key, nonce, associated);
    return {
      encrypt: (plain) => cipherFor(plain).encrypt(plain),
      decrypt: (sealed) => cipherFor(sealed).decrypt(sealed),
    };
  },
  random,
  utf8: (text) => Buffer.from(text),
  concat: (parts) => Buffer.concat(parts),
  toBase64Url: (bytes) => Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length).toString("base64url"),
  fromBase64Url: (text) => Buffer.from(text, "base64url"),
};
