// Identity-Aware Proxy's TCP forwarding. Sources: Google's page iap/docs/using-tcp-forwarding, gcloud's
// iap_tunnel_websocket*.py, and IAP Desktop's SshRelaySession.cs.

export const IAP_URL = "wss://tunnel.cloudproxy.app";
/** Where its connections to hosts come from. */
export const IAP_RANGE = "35.235.240.0/20";

/** What the close of a tunnel means. */
export interface Closing {
  readonly cause: string;
  readonly fix: string;
  /** Set if it is normal for some minutes on a new machine. */
  readonly whileBooting?: true;
}

const AGAIN = "Try again.";
const UNKNOWN_HOST: Closing = {
  cause: "Google knows no such machine, or not yet",
  fix: "If it is new, wait. Otherwise see whether `pulumi-tpu status` still finds the slice.",
  whileBooting: true,
};
const DENIED: Closing = {
  cause: "you may not open a tunnel to it",
  fix: "Give the account that deploys roles/iap.tunnelResourceAccessor, and turn on iap.googleapis.com.",
};
const SIGN_IN: Closing = {
  cause: "Google does not take the credentials",
  fix: "Run `gcloud auth application-default login`, or renew gcp:credentials or gcp:accessToken.",
};
const LOST: Closing = { cause: "the tunnel broke, and Google could not resume it", fix: AGAIN };
const MISUNDERSTOOD: Closing = {
  cause: "Google did not understand what was sent",
  fix: "Please report this as a bug.",
};
const HUNG_UP: Closing = { cause: "the host closed the connection", fix: AGAIN, whileBooting: true };

/** By WebSocket close code, or by the HTTP status of a handshake that failed, which gcloud takes for a missing permission. */
const CLOSINGS: Readonly<Record<number, Closing>> = {
  ...Object.fromEntries([400, 402, 403, 404, 405, 406, 407, 409].map((status) => [status, DENIED])),
  401: SIGN_IN,
  1006: {
    cause: "Google's relay cannot be reached",
    fix: `Let this machine connect to ${new URL(IAP_URL).host} on port 443, with no proxy in between.`,
    whileBooting: true,
  },
  4003: {
    cause: "Google cannot reach its SSH server",
    fix: `Let ${IAP_RANGE} through the firewall to port 22. If it already is, the host is down or still booting.`,
    whileBooting: true,
  },
  4004: SIGN_IN,
  4033: DENIED,
  4047: UNKNOWN_HOST,
  4051: UNKNOWN_HOST,
  ...Object.fromEntries([4001, 4002, 4074].map((code) => [code, LOST])),
  ...Object.fromEntries([4005, 4006, 4007, 4008, 4013].map((code) => [code, MISUNDERSTOOD])),
  ...Object.fromEntries([1000, 4009, 4010].map((code) => [code, HUNG_UP])),
};

export function closingOf(code: number): Closing {
  return CLOSINGS[code] ?? { cause: "Google's relay has failed", fix: AGAIN, whileBooting: true };
}

/** Whether a tunnel that was open has simply come to its end. */
export function isNormalEnd(code: number): boolean {
  return CLOSINGS[code] === HUNG_UP;
}
