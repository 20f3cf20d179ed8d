import { rule } from "../rule";
import { flag } from "../schema";

export const requireQueue = rule({
  name: "queue",
  description: "Jobs and Ray on GKE must go through a queue.",
  level: "mandatory",
  config: { required: flag.optional() },
  start: ({ required }) =>
    required
      ? (subject) => (subject.hasQueue?.() === false ? ["It takes chips outside every quota; give it a queue."] : [])
      : undefined,
});
