import { resolve } from "node:path";
import type * as pulumi from "@pulumi/pulumi";
import type { CopyProps } from "../../lifecycle/hosts/copy";
import { disposable, planComponent, TpuComponent } from "../common/component";
import { incarnationOf, loginOf, type SliceAccess } from "../hosts/access";
import { behind } from "../hosts/check";
import { countInDeploy } from "../hosts/progress";
import { safeName } from "../common/names";
import { orElse, valueOf } from "../common/outputs";
import { Barrier } from "../common/barrier";
import type { GivenFields } from "../common/given";
import { LifecycleResource } from "../common/resource";
import { declareFiles } from "./declared-files";
import { checkHostPath, pathToOutput, planTree, planWorkers, type HostsArgs } from "./job";
import { Cleanup, Ownership } from "./owner";

export interface SliceFilesArgs extends HostsArgs {
  /**
   * A local directory of at most 256 MiB and 20,000 files, relative to the Pulumi program. What `.gitignore` files in it
   * and above it name is left out, and so are `.git`, `.env` files and private keys.
   * @example "./src"
   */
  readonly source: string;
  /**
   * The directory on the hosts. Files in it that came from elsewhere are left alone.
   * @default `~/` and the component's name
   */
  readonly destination?: pulumi.Input<string>;
  /**
   * More to leave out, as lines of a `.gitignore`. A line that starts with `!` brings back what git ignores, or a file with credentials.
   * @default none
   * @example ["data/", "*.ckpt"]
   */
  readonly exclude?: readonly string[];
}

/** Files on a slice's hosts. A step will not do, as its input is kept in state. */
class Copy extends LifecycleResource<CopyProps> {
  declare readonly hash: pulumi.Output<string | undefined>;
  declare readonly incarnation: pulumi.Output<string | undefined>;

  constructor(name: string, inputs: GivenFields<CopyProps>, parent: pulumi.Resource) {
    // With the old one gone first, a failed copy is made again even if the edit is then reverted.
    super("Copy", name, inputs, [], { ...disposable(parent), deleteBeforeReplace: true });
  }
}

/**
 * Copies a local directory to the hosts of a slice. Only files that a host lacks leave the deployer, each of them once.
 * State holds their hash and never the files.
 */
export class SliceFiles extends TpuComponent {
  /** The directory on the hosts. What uses it waits for the copy. */
  readonly path: pulumi.Output<string>;
  /** Changes with any path, content or executable bit: for `triggers` and `restartOn`. */
  readonly hash: pulumi.Output<string>;
  /** The same access, for what must wait for the copy. */
  readonly access: SliceAccess;

  constructor(name: string, args: SliceFilesArgs, opts?: pulumi.ComponentResourceOptions) {
    const planned = planComponent("SliceFiles", name, args, (problems, args) => {
      checkHostPath(problems, "destination", args.destination);
      const [workers, tree] = [planWorkers(problems, args), planTree(problems, args.source, args.exclude)];
      return tree && { workers, tree };
    });
    super(planned, {}, opts);
    const { access, source, exclude = [] } = planned.args;
    const destination = orElse(planned.args.destination, `~/${safeName(name)}`);
    const { workers, tree } = planned.plan;
    const ownership = new Ownership("SliceFiles", name, this, access);
    const folder = resolve(source);
    const inputs = { ...ownership.inputs, workers, path: destination, source: { folder, exclude } };
    // A parked slice has a cleanup too. Otherwise a move to that slice would pass for a removal, and leave the files behind.
    const cleanup = new Cleanup(`${name}-cleanup`, inputs, this);
    const declareCopy = () => {
      const owner = ownership.ownerFrom(cleanup);
      const place = {
        login: loginOf(access),
        incarnation: incarnationOf(access),
        name: safeName(name),
        destination,
        workers,
      };
      const hashes = { contents: tree.hash, hash: tree.hash };
      return new Copy(`${name}-copy`, { ...place, owner, source: folder, exclude, ...hashes }, this);
    };
    const copy = access.slices === 0 ? undefined : declareCopy();
    if (copy) countInDeploy(access, copy, copy.incarnation);
    const copied = new Barrier(`${name}-copied`, copy ? [copy] : [], this);
    this.path = copied.hold(pathToOutput(destination, cleanup.inherited));
    // As a bare value, or whatever uses the hash would be deleted each time that the copy is made again.
    this.hash = copied.hold(valueOf(copy?.hash).then((hash) => hash ?? tree.hash));
    declareFiles(access, { destination, hash: this.hash, contents: tree.hash });
    this.access = behind(copied, access);
    this.registerOutputs({ path: this.path, hash: this.hash });
  }
}
