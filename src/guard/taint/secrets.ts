// Finds passwords, keys and tokens in a text.
import { isRandom } from "../../handles/shapes.js";
import { matchesOf } from "../text/matches.js";

const NAMES = "secret|token|passw(?:or)?d|passphrase|credential|bearer|key";
const NAME = new RegExp(NAMES, "i");
const MAY_HOLD_SECRET = new RegExp(
  String.raw`${NAMES}|code|otp|@[\w.-]+[:/]|-----|_[A-Za-z\d]{20}|AKIA|eyJ|xox|sk-|AIza`,
  "i",
);
/** `API_KEY=…`, `"password": "…"` and `the token is …`. */
const NAMED = new RegExp(
  String.raw`(?<![\w-])([\w-]{0,40}(?:${NAMES})[\w-]{0,20})["']?(?: ?(?:=>|[:=])|(?<=bearer)| is:?) *["']?([^\s"'\x60,;<>(){}[\]\\]{6,512})(?![^\s"'\x60,;<>)}\]\\])`,
  "gi",
);
const ONE_TIME_CODE =
  /\b(?:otp|passcode|(?:verification|security|sign.?in|log.?in|one.time|authentication|confirmation|2fa|reset|recovery) code)(?: is)?:? *(\d{6,8})\b|\b(\d{6,8}) is your (?:\w+ ){0,3}code\b/gi;
/** A variable of a CI system or a cloud, which is listed as a name and a value. */
const LISTED_VALUE =
  /["'](?:key|name)["']: ?["'][A-Z][A-Z\d_]{2,100}["'],\s*["']value["']: ?["']([^\s"']{8,512})["']/g;
const IN_URL = /:\/\/[^\s/:@]{0,64}:([^\s/@]{6,256})@/g;
/** The shapes that providers give their credentials, so that scanners can find them. */
const SHAPED =
  /\b(?:hg[tsa]_[\da-f]{64}|gh[pousr]_\w{30,255}|github_pat_\w{30,255}|glpat-[\w-]{20,64}|npm_\w{30,64}|xox[abeprs]-[\w-]{20,255}|(?:AKIA|ASIA)[A-Z\d]{16}|[sr]k_live_\w{16,255}|sk-[\w-]{32,255}|AIza[\w-]{35}|eyJ[\w-]{10,2000}\.eyJ[\w-]{10,4000}\.[\w-]{20,1000})|-----BEGIN [A-Z ]{0,20}PRIVATE KEY-----[\w\s+/=]{40,4000}/g;
const NOT_A_SECRET_NAME =
  /page|next|cursor|continuation|sync|idempoten|public|max|count|type|url|path|file|name$|keyword|keyboard|tokeniz|(?:issue|project|primary|foreign|sort|partition|cache)_?key/i;
const ASSIGNED = /^[^=:\n]{1,100}[=:][ \t]*["']?([^\s"']{8,512})["']?[ \t\r]*$/gm;

/** `key` is the field that the text stands under. In a file of secrets, any value that looks drawn at random is one. */
export function secretsIn(text: string, key = "", isSecretFile = false): string[] {
  const found =
    key && text.length <= 512 && !/\s/.test(text) && NAME.test(key) && isSecret(key, text) ? [text] : [];
  if (isSecretFile)
    for (const [, value = ""] of matchesOf(ASSIGNED, text))
      if (isRandom(value) && !value.includes("://")) found.push(value);
  if (text.includes("value"))
    for (const [, value = ""] of matchesOf(LISTED_VALUE, text))
      if (isRandom(value) && !value.includes("://")) found.push(value);
  if (!MAY_HOLD_SECRET.test(text)) return found;
  for (const [, name = "", value = ""] of matchesOf(NAMED, text))
    if (isSecret(name, value)) found.push(value.replace(/\.$/, ""));
  for (const [, after, before = ""] of matchesOf(ONE_TIME_CODE, text)) found.push(after ?? before);
  for (const [, password = ""] of matchesOf(IN_URL, text)) if (!isPlaceholder(password)) found.push(password);
  return found.concat(shapedSecretsIn(text));
}

/** The secrets that anyone can tell by their looks. */
export function shapedSecretsIn(text: string): string[] {
  return matchesOf(SHAPED, text).flatMap(([value]) => (isPlaceholder(value) ? [] : value));
}

function isSecret(name: string, value: string): boolean {
  if (value.length < 6 || NOT_A_SECRET_NAME.test(name) || isPlaceholder(value) || value.includes("://"))
    return false;
  // Many things are called a key, such as `PROJ-1234`.
  if (/^keys?$/i.test(name)) return value.length >= 16 && isRandom(value);
  const isName = /^[A-Za-z_.$-]+$/.test(value) && !/^[A-Z\d_]+$/.test(name);
  return !/^[\d.]{1,7}$/.test(value) && (!isName || (value.length >= 20 && isRandom(value)));
}

function isPlaceholder(value: string): boolean {
  return /^[$%]|^(?:process|os|env|this|self)\.|example$|^(?:your|changeme|password$)|x{6}|\*{3}|\.{3}/i.test(
    value,
  );
}
