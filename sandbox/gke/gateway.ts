// Runs inside the pods' network, where it answers DNS and metadata queries, and passes connections to the few sockets that lead out.
import { createSocket } from "node:dgram";
import { readFileSync } from "node:fs";
import { connect, createServer } from "node:net";
import { serveMetadata } from "../hosts/metadata";
import { GATEWAY, splice, type Exit } from "./network";

const HEADER_BYTES = 12;
const TYPE_A = 1;

/** The answer to a DNS query, from the names that the kubelet keeps in a file. */
function answer(query: Buffer): Buffer {
  const labels: string[] = [];
  let end = HEADER_BYTES;
  for (let size; (size = query[end++]); end += size) labels.push(query.toString("latin1", end, end + size));
  const addresses: string[] | undefined = JSON.parse(readFileSync("names.json", "utf8"))[
    labels.join(".").toLowerCase()
  ];
  const records = (query.readUInt16BE(end) === TYPE_A ? (addresses ?? []) : []).map((address) =>
    // A pointer to the question's name, type A, class IN, one second to live, four bytes.
    Buffer.from([0xc0, HEADER_BYTES, 0, TYPE_A, 0, 1, 0, 0, 0, 1, 0, 4, ...address.split(".").map(Number)]),
  );
  const header = Buffer.from([0, 0, 0x85, addresses ? 0x80 : 0x83, 0, 1, 0, records.length, 0, 0, 0, 0]);
  query.copy(header, 0, 0, 2);
  return Buffer.concat([header, query.subarray(HEADER_BYTES, end + 4), ...records]);
}

for (const { address, port, socket } of JSON.parse(process.argv[2] ?? "") as Exit[]) {
  createServer({ allowHalfOpen: true }, (client) => splice(client, connect(socket))).listen(port, address);
}
const dns = createSocket("udp4", (query, { port, address }) => {
  if (query.length > HEADER_BYTES + 4) dns.send(answer(query), port, address);
});
// A pod learns its slice from variables. JAX still looks in `tpu-env` for those of a multislice.
void serveMetadata(GATEWAY.router, 80, { attributes: () => ({ "tpu-env": "" }) }).then(() =>
  dns.bind(53, GATEWAY.router, () => console.log("ready")),
);
