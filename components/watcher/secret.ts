// The variables that a watcher needs and nobody else may see, as one secret of Secret Manager.
import * as pulumi from "@pulumi/pulumi";
import { checkWebhook } from "../../catalog/watch-settings";
import { WATCHER_ROLES } from "../../catalog/watcher";
import { checkInput } from "../../inputs/user-error";
import { disposable } from "../common/component";
import { secretManager } from "../common/libraries";
import type { WatcherAccount, WatcherPlace } from "./account";
import type { TpuWatcherArgs } from "./args";
import type { WatcherPlan } from "./plan";

/** Undefined if there is nothing to keep, as for a bucket with a key in KMS. */
export function declareSecret(
  { base, name, parent, project, labels }: WatcherPlace,
  { pulumiAccessToken: token, notify: { webhook } = {} }: TpuWatcherArgs,
  { passphrase }: WatcherPlan,
  location: pulumi.Input<string>,
  { member }: WatcherAccount,
) {
  if ([passphrase, token, webhook].every((value) => value === undefined)) return undefined;
  const variables = pulumi.all([token, webhook]).apply(([knownToken, url]) => {
    if (url) checkInput("TpuWatcher", (problems) => checkWebhook(problems, "notify.webhook", url));
    return JSON.stringify({
      PULUMI_CONFIG_PASSPHRASE: passphrase,
      PULUMI_ACCESS_TOKEN: knownToken?.trim(),
      PULUMI_TPU_WEBHOOK: url?.trim(),
    });
  });
  const [{ Secret, SecretVersion, SecretIamMember }, opts] = [secretManager(), disposable(parent)];
  // An organization that limits where data may be refuses a secret that is everywhere.
  const replication = { userManaged: { replicas: [{ location }] } };
  const secret = new Secret(`${base}-secret`, { project, secretId: name, labels, replication }, opts);
  const version = new SecretVersion(
    `${base}-secrets`,
    { secret: secret.id, secretData: pulumi.secret(variables) },
    opts,
  );
  const grant = new SecretIamMember(
    `${base}-secret-access`,
    { secretId: secret.id, member, role: WATCHER_ROLES.secret },
    opts,
  );
  return { version, grant };
}
