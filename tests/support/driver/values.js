// Values as Pulumi sends them, in which a secret is a wrapper and an unknown is a fixed text.
const { isDeepStrictEqual } = require("node:util");
const { isRpcSecret, specialSecretSig, specialSigKey, unknownValue } = require("@pulumi/pulumi/runtime/rpc");

const isObject = (value) => typeof value === "object" && value !== null;
const isMap = (value) => isObject(value) && !Array.isArray(value) && !isRpcSecret(value);
const secret = (value) => (isRpcSecret(value) ? value : { [specialSigKey]: specialSecretSig, value });
const holds = (mark, value) => JSON.stringify(value ?? null).includes(mark);
const isUnknown = (value) => holds(unknownValue, value);

/** A copy with no secret's wrapper, as a provider gets it. */
function reveal(value) {
  return JSON.parse(JSON.stringify(value ?? null), (_key, inner) => (isRpcSecret(inner) ? inner.value : inner));
}

/** Marks each of a provider's answers as secret if it was asked with a secret under the same key. */
function concealLike(answers, asked) {
  const entries = Object.entries(answers).map(([key, value]) => {
    if (isMap(value) && isMap(asked[key])) return [key, concealLike(value, asked[key])];
    return [key, holds(specialSecretSig, asked[key]) ? secret(value) : value];
  });
  return Object.fromEntries(entries);
}

/** The keys whose values differ. A null counts as absent, and secrecy does not count. */
function changedKeys(olds, news) {
  return Object.keys({ ...olds, ...news }).filter((key) => !isDeepStrictEqual(reveal(olds[key]), reveal(news[key])));
}

module.exports = { changedKeys, concealLike, isUnknown, reveal, secret, UNKNOWN: unknownValue };
