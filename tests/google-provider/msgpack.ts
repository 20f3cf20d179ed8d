// As much of MessagePack as Terraform's values need.

/** A value that is not known until the change is applied. Terraform writes it as an extension. */
export const UNKNOWN = Symbol("unknown");

function head(code: number, length: number): Buffer {
  const bytes = Buffer.from([code, 0, 0, 0, 0]);
  bytes.writeUInt32BE(length, 1);
  return bytes;
}

export function encode(value: any): Buffer {
  if (value === null || value === undefined) return Buffer.of(0xc0);
  if (typeof value === "boolean") return Buffer.of(value ? 0xc3 : 0xc2);
  if (typeof value === "string") return Buffer.concat([head(0xdb, Buffer.byteLength(value)), Buffer.from(value)]);
  if (typeof value === "number") {
    const bytes = Buffer.alloc(9, 0xcb);
    bytes.writeDoubleBE(value, 1);
    return bytes;
  }
  if (Array.isArray(value)) return Buffer.concat([head(0xdd, value.length), ...value.map(encode)]);
  const entries = Object.entries(value);
  return Buffer.concat([head(0xdf, entries.length), ...entries.flat().map(encode)]);
}

export function decode(bytes: Buffer): any {
  let at = 0;
  const take = (length: number) => bytes.subarray(at, (at += length));
  const unsigned = (size: number) => (size === 8 ? Number(take(8).readBigUInt64BE()) : take(size).readUIntBE(0, size));
  const signed = (size: number) => (size === 8 ? Number(take(8).readBigInt64BE()) : take(size).readIntBE(0, size));
  const list = (length: number): any[] => Array.from({ length }, next);
  const map = (length: number) => Object.fromEntries(Array.from({ length }, () => list(2)));
  function next(): any {
    const code = unsigned(1);
    if (code < 0x80) return code;
    if (code < 0x90) return map(code - 0x80);
    if (code < 0xa0) return list(code - 0x90);
    if (code < 0xc0) return take(code - 0xa0).toString();
    if (code >= 0xe0) return code - 0x100;
    if (code <= 0xc3) return code === 0xc0 ? null : code === 0xc3;
    if (code === 0xcb) return take(8).readDoubleBE();
    if (code >= 0xcc && code <= 0xcf) return unsigned(2 ** (code - 0xcc));
    if (code >= 0xd0 && code <= 0xd3) return signed(2 ** (code - 0xd0));
    if (code === 0xd4) return take(2) && UNKNOWN;
    if (code >= 0xd9 && code <= 0xdb) return take(unsigned(2 ** (code - 0xd9))).toString();
    if (code === 0xdc || code === 0xdd) return list(unsigned(code === 0xdc ? 2 : 4));
    if (code === 0xde || code === 0xdf) return map(unsigned(code === 0xde ? 2 : 4));
    throw new Error(`MessagePack's type ${code.toString(16)} is not supported.`);
  }
  return next();
}
