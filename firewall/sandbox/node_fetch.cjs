// Loaded into every confined Node. Before versions 22.21 and 24, `fetch` ignores the proxy
// variables, so this gives it connections that are tunnels through the proxy.
"use strict";

const DISPATCHER = Symbol.for("undici.globalDispatcher.1");
const proxy = process.env.http_proxy;
const plainFetch = globalThis.fetch;

function connect({ hostname, protocol, port, servername }, done) {
  const host = hostname.replace(/^\[|\]$/g, "");
  const isSecure = protocol === "https:";
  const path = `${host.includes(":") ? `[${host}]` : host}:${port || (isSecure ? 443 : 80)}`;
  const request = require("node:http").request(proxy, { method: "CONNECT", path, agent: false });
  request.on("error", done).on("connect", (reply, socket) => {
    if (reply.statusCode !== 200) {
      socket.destroy();
      return done(new Error(`${reply.statusCode} ${reply.statusMessage}`));
    }
    if (!isSecure) return done(null, socket);
    servername ||= require("node:net").isIP(host) ? undefined : host;
    const secure = require("node:tls").connect({ socket, host, servername });
    secure.once("error", done).once("secureConnect", () => done(null, secure.off("error", done)));
  });
  request.end();
}

let isPrepared = false;
let dispatcher;

function prepare() {
  isPrepared = true;
  new Headers(); // Loads Node's HTTP client, which sets the dispatcher.
  // Any other was chosen by the plugin, or by a Node that knows of the proxy.
  const Agent = globalThis[DISPATCHER]?.constructor;
  if (Agent?.name === "Agent") dispatcher = new Agent({ connect });
}

if (proxy && plainFetch) {
  globalThis.fetch = function fetch(resource, options) {
    if (!isPrepared) prepare();
    return plainFetch(resource, dispatcher ? { dispatcher, ...options } : options);
  };
}
