// Has Cloud Monitoring send on the entries that a watcher logs as alerts. Source: Google's logging/docs/alerting/log-based-alerts.
import * as pulumi from "@pulumi/pulumi";
import { digest } from "../../catalog/digest";
import { ALERT_SECONDS } from "../../catalog/watcher";
import { alertFilter } from "../../google/watchers";
import { disposable } from "../common/component";
import { alertPolicies, channels as monitoringChannels } from "../common/libraries";
import type { WatcherPlace } from "./account";

/** The soonest that an incident can close by itself. */
const CLOSE_SECONDS = 1800;

export function declareAlert(
  { base, name, parent, project }: WatcherPlace,
  emails: readonly string[],
  channels: readonly pulumi.Input<string>[] = [],
): pulumi.Resource[] {
  if (emails.length + channels.length === 0) return [];
  const title = `TPU watcher of ${pulumi.getProject()}/${pulumi.getStack()}`;
  const byMail = emails.map((address) => {
    const args = { project, displayName: title, type: "email", labels: { email_address: address }, forceDelete: true };
    return new (monitoringChannels().NotificationChannel)(
      `${base}-mail-${digest(address, 4)}`,
      args,
      disposable(parent),
    );
  });
  const given = channels.map((channel) => pulumi.output(channel).apply((known) => known.trim()));
  const conditionMatchedLog = {
    filter: pulumi.all([project, name]).apply(([owner, watcher]) => alertFilter(owner, watcher)),
    labelExtractors: { event: "EXTRACT(jsonPayload.event)", message: "EXTRACT(jsonPayload.message)" },
  };
  const policy = new (alertPolicies().AlertPolicy)(
    `${base}-alert`,
    {
      project,
      displayName: title,
      combiner: "OR",
      conditions: [{ displayName: "The watcher has a message", conditionMatchedLog }],
      alertStrategy: { notificationRateLimit: { period: `${ALERT_SECONDS}s` }, autoClose: `${CLOSE_SECONDS}s` },
      documentation: {
        subject: `${title}: \${log.extracted_label.event}`,
        // As a block of code, a name of the user's cannot become a link.
        content: "```\n${log.extracted_label.message}\n```",
        mimeType: "text/markdown",
      },
      notificationChannels: [...byMail.map((channel) => channel.name), ...given],
    },
    disposable(parent),
  );
  return [policy];
}
