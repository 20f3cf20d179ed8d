import { changed, refusal, type Provider } from "./provider";
import { isOverridden } from "./guards";
import { diskInDanger, type OwnDisks } from "../hosts/data";

export interface NoticeProps {
  /** Digests or counts of what users must be told about before it changes. */
  readonly marks: Readonly<Record<string, string>>;
  /** Only a `TpuVm`'s has these. They stay in the inputs, which the engine saves with no update. */
  readonly disks?: OwnDisks;
  /** As `check` finds them: the marks of the last deploy that are now different, gone or not known. */
  readonly changes?: readonly string[];
}

// Only a preview takes the checked inputs for the outputs, so only a preview has `changes`.
export const noticeProvider: Provider<NoticeProps> = {
  async check({ marks: before = {}, disks: had }: Partial<NoticeProps>, { marks, disks }) {
    const lost = disks && had?.guarded.find((name) => !disks.declared.includes(name));
    if (lost && !isOverridden("data")) return refusal("", diskInDanger(`The disk "${lost}"`).message);
    return { inputs: { marks, disks, changes: changed(before, marks, Object.keys(before)) } };
  },
  diff: async (_id, olds, news) => ({ changes: changed(olds, news, ["marks"]).length > 0 }),
  create: async ({ marks }) => ({ id: "notice", outs: { marks } }),
  update: async (_id, _olds, { marks }) => ({ outs: { marks } }),
};
