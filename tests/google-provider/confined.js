// Runs Google's provider in a network namespace that has only loopback. Its one way out is a Unix socket to the
// sandbox's APIs. It asks Google who it is at every start, whatever its endpoints, so a proxy is there to refuse that.
const { spawn } = require("node:child_process");
const { createServer: createHttpServer } = require("node:http");
const { connect, createServer } = require("node:net");
const { networkInterfaces } = require("node:os");

const [program, apiSocket, apiPort, proxyPort] = process.argv.slice(2);
if (Object.keys(networkInterfaces()).join() !== "lo") throw new Error("This namespace has more than loopback.");

createServer({ noDelay: true }, (caller) => {
  const api = connect(apiSocket).on("error", () => caller.destroy());
  caller.on("error", () => api.destroy());
  caller.pipe(api).pipe(caller);
}).listen(Number(apiPort), "127.0.0.1");

createHttpServer((_request, response) => response.writeHead(403).end())
  .on("connect", (_request, socket) => socket.on("error", () => {}).end("HTTP/1.1 403 Forbidden\r\n\r\n"))
  .listen(Number(proxyPort), "127.0.0.1", () => {
    spawn(program, { stdio: "inherit" }).on("exit", (code) => process.exit(code ?? 1));
  });
