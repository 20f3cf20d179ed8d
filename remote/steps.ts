// What each of the agent's steps takes and gives. The build writes the same types for Python, to agent/steps/types.pyi.
import type { AutoReleaseArgs, LogPlace } from "./auto-release";
import type { Examination, HostFinding } from "./examination";
import type { ChipUsage, PublishSettings, ServiceHealth, ServiceState } from "./health";
import type { Owner } from "./owner";
import type { CommandResult, DeviceReport } from "./report";
import type { Entry } from "./tree";

/** By the name of its module in agent/steps. `sent` is what passes while it runs. */
export interface Steps {
  readonly deliver: { args: DeliverArgs; report: object };
  readonly lock: { args: RuntimeSpec; report: LockReport };
  readonly install: { args: InstallArgs; report: InstallReport };
  readonly check: { args: CheckArgs; report: DeviceReport };
  readonly soft: { args: SoftArgs; report: DeviceReport[] };
  /** With no `expect`, only the hosts' facts are read. */
  readonly doctor: { args: Partial<CheckArgs>; report: Examination };
  readonly command: { args: CommandArgs; report: CommandResult[] };
  /** Its report is each worker's exit code. */
  readonly run: { args: RunArgs; report: Record<string, number> };
  readonly service: { args: ServiceArgs; report: ServiceReport };
  readonly control: { args: ControlArgs; report: ControlReport };
  /** By worker, for those that answer. It is null where no framework has the chips. */
  readonly chips: { args: object; report: Record<string, ChipUsage | null> };
  readonly health: { args: object; report: HealthReport };
  readonly logs: { args: LogsArgs; report: LogsReport };
  readonly upload: { args: UploadArgs; report: HostCount; sent: Piece[] };
  readonly download: { args: DownloadArgs; report: DownloadReport; sent: TransferSize | Piece[] };
  readonly mount: { args: MountArgs; report: MountReport };
  readonly files: { args: FilesArgs; report: FilesReport };
  readonly auto_release: { args: AutoReleaseArgs; report: AutoReleaseReport };
  readonly auto_release_off: { args: object; report: HostCount };
  readonly stop_all: { args: object; report: HostCount };
  /** It reports once it holds, and never ends. */
  readonly hold: { args: HoldArgs; report: object };
  readonly deployed: { args: DeployedArgs; report: object };
  readonly adopt: { args: AdoptArgs; report: HostCount };
  readonly remove: { args: RemoveArgs; report: RemoveReport };
}

export type StepName = keyof Steps;

/** What any step prints in place of its report when it has failed. All but `diagnosis` is about its first fault. */
export interface FailureReport extends Omit<HostFinding, "worker" | "detail"> {
  /** The workers that have this fault. */
  readonly hosts: readonly number[];
  /** Every fault with its hosts, cause and fix, as the user reads them. */
  readonly diagnosis: string;
}

export interface DeliverArgs {
  readonly places: readonly string[];
}

/** An `image`, or else packages and where to get them. */
export interface RuntimeSpec {
  readonly image?: string;
  readonly python?: string;
  readonly requirements?: readonly string[];
  readonly asOf?: string;
  readonly upgrade?: string;
  readonly env?: Readonly<Record<string, string>>;
  readonly indexUrl?: string;
  readonly extraIndexUrls?: readonly string[];
  readonly findLinks?: readonly string[];
  readonly team?: TeamFiles;
  /** Indexes that a project takes only some packages from. */
  readonly ownIndexes?: readonly string[];
  /** The lock, if the deploying machine has made it. */
  readonly resolved?: string;
  /** The lock's last report, if there was one. */
  readonly previous?: LockReport;
}

export interface InstallArgs {
  readonly name: string;
  readonly lock: string;
  readonly runtime: RuntimeSpec;
  readonly manifest: Partial<CheckArgs>;
}

export interface InstallReport {
  readonly environment: string;
}

/** A staged runtime, and whether every shell is to have it once it is proven. */
export interface Stage {
  readonly runtime: string;
  readonly login: "always" | "if-free" | "never";
  /** The stack's id, for a runtime whose name another stack on these hosts may have too. */
  readonly stack?: string;
}

export interface SoftArgs extends CheckArgs {
  readonly name: string;
  readonly groups: readonly (readonly number[])[];
}

/** A user's program: a `script` or a `command`, in a `runtime` or in its own `image`. */
export interface Job {
  readonly script?: string;
  readonly command?: readonly string[];
  readonly runtime?: string;
  readonly image?: string;
  readonly env?: Readonly<Record<string, string | undefined>>;
  readonly directory?: string;
  /** Only a service has this. */
  readonly logDirectory?: string;
  readonly workers?: readonly number[];
}

export interface RunArgs extends Job {
  /** What to copy first. */
  readonly sync?: FilesArgs;
  /** Whether the command gets the user's input, and whether its output is passed on before a line has ended. */
  readonly input?: boolean;
  readonly prompts?: boolean;
}

export interface CommandArgs extends Job {
  readonly seconds: number;
  readonly allowFailure: boolean;
}

export interface ServiceArgs {
  readonly name: string;
  readonly owner?: Owner;
  readonly job: Job;
  readonly workers?: readonly number[];
  readonly stopSeconds: number;
  readonly restartOn?: readonly unknown[];
  readonly readiness?: ReadinessArgs;
  readonly maxRestarts?: number;
  readonly restartExitCodes?: readonly number[];
  readonly timeLimitSeconds?: number;
  readonly progress?: ProgressArgs;
  /** Its place among the services that take turns. */
  readonly turn?: number;
  /** What its hosts must see, should they have to be examined. */
  readonly expect?: Expectation;
  /** How long that run has lasted on earlier hosts. */
  readonly ranSeconds?: number;
  readonly background?: boolean;
  /** The names of all the program's services, if that is known. Any other of the stack's is stopped first. */
  readonly staying?: readonly string[];
  /** Whether every deploy has this one in `staying`, so that its absence there means that it has left. */
  readonly listed?: boolean;
  /** The mark under which its success is recorded, and where. */
  readonly run?: string;
  readonly log?: LogPlace;
  /** Set if that run is not to start, as it was left so on other hosts. */
  readonly left?: Rest;
  /** Set if the user has asked for it to run again. */
  readonly again?: boolean;
  /** Unset on machines that are not Google's, which have no metadata server. */
  readonly publish?: PublishSettings;
  /** How long it may take to be ready. */
  readonly seconds: number;
  /** The names of the mounts that its access has come through. */
  readonly mounts: readonly string[];
}

/** How a job may be left on one slice and stay on the next. Only one that takes turns stays failed. */
export type Rest = "done" | "stopped" | "failed";

export interface ProgressArgs {
  readonly log: string;
  readonly everySeconds: number;
  readonly firstSeconds?: number;
}

export interface ControlArgs {
  readonly name: string;
  readonly workers?: readonly number[];
  readonly wanted: "stopped" | "started";
  readonly run?: string;
  readonly log?: LogPlace;
}

export interface ControlReport {
  readonly before: ServiceState;
  /** Why this cannot be written to Cloud Logging. */
  readonly unlogged?: string;
}

export interface ReadinessArgs {
  readonly port?: number;
  readonly path?: string;
  readonly address?: string;
  readonly workers?: readonly number[];
  readonly log?: string;
  readonly seconds?: number;
}

export interface HealthReport {
  readonly services: Readonly<Record<string, ServiceHealth>>;
  readonly unreached: readonly number[];
}

export interface LogsArgs {
  readonly name: string;
  readonly workers?: readonly number[];
  readonly tail: number;
  readonly follow: boolean;
}

export interface LogsReport {
  readonly unreached: readonly number[];
}

export interface UploadArgs {
  readonly path: string;
  /** The source's own name, for when `path` is a folder. */
  readonly name: string;
  readonly workers?: readonly number[];
}

export interface DownloadArgs {
  readonly path: string;
  readonly worker: number;
}

export interface DownloadReport {
  readonly found: boolean;
}

export interface TransferSize {
  readonly name: string;
  readonly bytes: number;
}

/** A file comes as any number of `part`s and then a `file`, each with `data` in base64. A link's `data` is its target. */
export interface Piece {
  readonly kind: "folder" | "link" | "part" | "file";
  /** From the source, and empty for the source itself. It and a link's target have one character for each byte. */
  readonly path: string;
  readonly mode: number;
  readonly data: string;
}

export interface ServiceReport {
  /** A deploy accepts the last three only of a job that takes turns. */
  readonly phase: "running" | "finished" | "stopped" | "queued" | "crashing" | "failed";
  /** That of the oldest supervisor that is running. It is 0 or absent for those before format 3. */
  readonly format?: number;
  /** Why its success cannot be written to Cloud Logging. */
  readonly unlogged?: string;
}

export interface MountReport extends HostCount {
  /** Not set for a bucket that still has the options of an earlier release. */
  readonly tuned?: boolean;
}

export interface AutoReleaseReport extends HostCount {
  /** Absent for an earlier release's daemon. */
  readonly format?: number;
}

export interface HoldArgs {
  /** Set for a deploy's first session, and not for one that takes the place of a dropped one. */
  readonly begins: boolean;
}

export interface DeployedArgs {
  readonly isComplete: boolean;
}

/** A `bucket`, or else `disks`: one for each slice of a multislice, as a disk's position may differ between them. */
export interface MountArgs {
  readonly name: string;
  readonly owner?: Owner;
  readonly path: string;
  readonly readOnly: boolean;
  readonly evenInUse: boolean;
  /** Set if the user has asked for the step to be replaced. */
  readonly again?: boolean;
  readonly bucket?: string;
  readonly gcsfuse?: Readonly<Record<string, string>>;
  readonly disks?: readonly DiskClues[];
  readonly wasAttached?: boolean;
  readonly madeDisk?: boolean;
}

export interface HostCount {
  readonly hosts: number;
}

/** The scratch copy of a `run` has no owner. */
export interface FilesArgs extends Omit<Delivery, "owner"> {
  readonly owner?: Owner;
  readonly entries: Readonly<Record<string, Entry>>;
}

export interface FilesReport {
  readonly sent: number;
}

/** A service, a mount or a tree of files that is on the hosts. */
interface PlacedArgs {
  readonly kind: "service" | "mount" | "files";
  readonly name: string;
  /** Empty for what format version 1 saved. */
  readonly owner: Partial<Owner>;
  readonly disk?: string;
}

export interface AdoptArgs extends PlacedArgs {
  readonly destination?: string;
  readonly madeDisk?: boolean;
}

export interface RemoveArgs extends PlacedArgs {
  readonly sliceEnds: boolean;
  /** The tokens and names of the services that the program still has, if that is known. */
  readonly staying?: readonly string[];
  readonly evenInUse: boolean;
  readonly moved: boolean;
}

export interface RemoveReport {
  readonly unreached: readonly number[];
  /** Whether another mount still has the disk, and whether the hosts say that this stack attached it. */
  readonly shared?: boolean;
  readonly attached?: boolean;
}

/** What every host must see. */
export interface Expectation {
  readonly platform: string;
  /** Any of these will do. */
  readonly kinds?: readonly string[];
  readonly local: number;
  readonly global: number;
  /** TPU chips in each host. */
  readonly chips?: number;
  /** How many slices are joined. */
  readonly slices?: number;
}

/** The arguments of the agent's `check` step. */
export interface CheckArgs {
  /** With none, it is that of the runtime in force, or else JAX. */
  readonly framework?: string;
  readonly expect: Expectation;
  /** Versions that the probe must find, by package. */
  readonly versions: Readonly<Record<string, string>>;
  readonly coordinatorPort: number;
  readonly enabled: boolean;
  readonly whenBusy: "fail" | "skip";
  readonly speed?: boolean;
  /** What to prove, the first that is set: an interpreter, a staged runtime, a runtime in force, the login's. */
  readonly python?: string;
  readonly stage?: Stage;
  readonly runtime?: string;
}

/** What a host needs to tell a disk from its other devices. */
export interface DiskClues {
  readonly name: string;
  readonly sizeGb: number;
  /** Its place among the node's data disks, from 1, and how many of those there are. */
  readonly position: number;
  readonly attached: number;
}

/** What the `lock` step reports. */
export interface LockReport {
  readonly lock: string;
  readonly python?: string;
  readonly upgrade?: string;
}

/** What the agent adds to a runtime's own requirements. */
export interface TeamFiles {
  /** Lines of a requirements file. */
  readonly requirements?: readonly string[];
  readonly constraints?: readonly string[];
  /** Files by name, for uv to export the requirements from. */
  readonly project?: Readonly<Record<string, string>>;
  readonly extras?: readonly string[];
}

/** Where a tree is to go. */
export interface Delivery {
  /** The name under which hosts remember what they were given. */
  readonly name: string;
  readonly destination: string;
  readonly workers?: readonly number[];
  readonly owner: Owner;
}
