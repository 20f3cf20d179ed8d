/** What the discovery documents lack, and another of Google's sources has. Nothing belongs here without such a source. */
export const EXCEPTIONS: readonly { call: RegExp; problem: RegExp; source: string }[] = [
  {
    // Google's Python client has no document for Cloud Quotas.
    call: /^GET \/cloudquotas\/v1\/projects\/[^/]+\/locations\/global\/services\/[^/]+\/quotaInfos$/,
    problem: /^method is unknown/,
    source: "googleapis/googleapis, google/api/cloudquotas/v1/cloudquotas.proto: ListQuotaInfos",
  },
  {
    // The document for v1 describes the dated version 2026-11-01, and our calls name no date.
    call: /^compute\.instances\.aggregatedList \(v1\)$/,
    problem: /^query\.returnPartialSuccess is unknown/,
    source: "The method's own description in compute.v1.json recommends it, and compute.beta.json declares it",
  },
  {
    call: /^GET \/storage\/v1\/b\/[^/]+\/anywhereCaches\/$/,
    problem: /^method is unknown/,
    source:
      "terraform-provider-google 7.33.0 adds the last slash when it deletes a bucket, as tests/google-provider shows",
  },
  {
    call: /^compute\.routers\.patch \(v1\)$/,
    problem: /^request\.nats\.initialNatIps is unknown/,
    source: "terraform-provider-google 7.33.0 sends it with every NAT, as tests/google-provider shows",
  },
  {
    call: /^compute\.instanceTemplates\.insert \(v1\)$/,
    problem: /^request\.properties\.scheduling\.instanceTerminationAction is "",/,
    source: "terraform-provider-google 7.33.0 sends it when no action is set, as tests/google-provider shows",
  },
];
