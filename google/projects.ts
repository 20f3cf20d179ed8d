// Who may do what in a project. Source: Resource Manager's reference for projects.getIamPolicy.
import type { Google } from "./client";

/** Only those that are granted in the project itself. */
export async function rolesOf(google: Google, project: string, member: string): Promise<string[]> {
  type Policy = { bindings?: { role: string; members?: string[] }[] };
  const request = { method: "POST", body: { options: { requestedPolicyVersion: 3 } }, attempts: 2 } as const;
  const { bindings = [] } = await google.call<Policy>(
    "cloudresourcemanager",
    `v1/projects/${project}:getIamPolicy`,
    request,
  );
  return bindings.flatMap(({ role, members }) => (members?.includes(member) ? role : []));
}
