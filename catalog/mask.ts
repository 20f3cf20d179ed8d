// Masks secrets in what a program on the deploying machine has printed, as agent/output.py does on the hosts.

const MASK = "[secret]";
/** A secret may be a script or a URL with a token somewhere in it, and a program may print the token alone. */
const SECRET_PART = /[\p{L}\p{N}_.~%+-]{8,}/gu;

export function mask(text: string, secrets: readonly string[]): string {
  const lines = secrets
    .flatMap((secret) => secret.split(/[\n-\r\x85\u2028\u2029]/).map((line) => line.trim()))
    .filter(Boolean);
  const all = [...lines, ...lines.flatMap((line) => line.match(SECRET_PART) ?? [])].sort((a, b) => b.length - a.length);
  const words = [MASK, ...all].map((word) => word.replace(/\W/g, "\\$&"));
  return text.replace(/(?<=:\/\/)(?!git@)[^/\s$]+@/g, `${MASK}@`).replace(new RegExp(words.join("|"), "g"), MASK);
}
