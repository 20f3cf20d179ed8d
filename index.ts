export type { Capacity } from "./catalog/capacity";
export type { VmApi } from "./catalog/compute";
export type { Generation } from "./catalog/generations";
export { InputError } from "./catalog/problems";
export { resolveRuntime } from "./inputs/resolve-runtime";
export type { ResolvedRuntime, Runtime } from "./inputs/runtime";
export { type Framework } from "./catalog/framework-pins";
export { resolveSlice, type Shape, type Slice } from "./catalog/shapes";
export type { CostRange, Price } from "./catalog/prices";
export type { Platform } from "./catalog/quota";
export type { QuotaNeed, QuotaOptions } from "./components/quota/options";
export { QuotaCheck, type QuotaCheckArgs } from "./components/quota/quota-check";
export type { Verdict as QuotaVerdict } from "./google/quota/gauges";
export type { Inputs, SliceAccess } from "./components/hosts/access";
export type { ProbedFramework } from "./catalog/probes";
export { SoftSlices, type SoftSlice, type SoftSlicesArgs } from "./components/soft/soft-slices";
export { DeviceCheck, type DeviceCheckArgs, type ExpectedDevices } from "./components/hosts/device-check";
export type { RuntimeArgs } from "./components/runtime/plan";
export { TpuRuntime, type TpuRuntimeArgs } from "./components/runtime/tpu-runtime";
export type { VerifyOptions } from "./components/hosts/verify";
export { SliceCommand, type SliceCommandArgs } from "./components/workloads/slice-command";
export { type CommandResult } from "./remote/report";
export { SliceFiles, type SliceFilesArgs } from "./components/workloads/slice-files";
export { SliceMount } from "./components/workloads/slice-mount";
export { type NewDisk, type SliceMountArgs } from "./components/workloads/mount-plan";
export type { ProgramArgs } from "./components/workloads/program";
export type { Progress } from "./components/workloads/progress";
export type { Readiness } from "./components/workloads/readiness";
export { SliceService, type SliceServiceArgs } from "./components/workloads/slice-service";
export type { DiskType } from "./catalog/storage";
export type { JobArgs } from "./components/workloads/job";
export type { AutoRelease, Fallback, LoginArgs, QueueOptions, TpuVmArgs } from "./components/vm/args";
export { existingTpuVm, type ExistingTpuVmArgs } from "./components/vm/existing";
export { TpuNetwork, type TpuNetworkArgs } from "./components/vm/tpu-network";
export { TpuVm, type VmChildren, type VmSlice } from "./components/vm/tpu-vm";
export type { VmSummary } from "./components/vm/summary";
export type { Notify, TpuWatcherArgs } from "./components/watcher/args";
export { TpuWatcher } from "./components/watcher/tpu-watcher";
export type { ChipRates, ChipSpeed, DeviceReport, HostReport, SpeedReport } from "./remote/report";
export type { Bastion, Host } from "./remote/request";
export type { ClusterAccess, ClusterFeatures } from "./components/gke/access";
export type { PodRuntime, PodVerifyOptions } from "./components/gke/check-plan";
export { TpuCluster } from "./components/gke/cluster";
export type {
  AutoProvisionedTpus,
  PoolRoom,
  ReleaseChannel,
  StorageDriver,
  SystemPool,
  TpuClusterArgs,
} from "./components/gke/cluster-args";
export type {
  ExclusionScope,
  Maintenance,
  MaintenanceExclusion,
  MaintenanceWindow,
  Weekday,
} from "./components/gke/maintenance";
export { TpuNodePool } from "./components/gke/node-pool";
export type { Autoscaling, GkeShape } from "./components/gke/slice-spec";
export {
  resolvePlacement,
  type Placement,
  type PlacementArgs,
  type ResolvedPlacement,
  type Taint,
  type TaintEffect,
} from "./components/gke/placement";
export { PlacementCheck, type PlacementCheckArgs } from "./components/gke/placement-check";
export type { NetworkProfile, TpuNodePoolArgs } from "./components/gke/pool-args";
export type { BucketMount } from "./components/gke/buckets";
export type { PodVolume } from "./components/gke/pod-shape";
export type { TpuJobArgs } from "./components/gke-jobs/job-args";
export { TpuJob } from "./components/gke-jobs/job";
export type { JobPriority, QueueQuota, TpuQueueArgs } from "./components/gke-jobs/queue-args";
export { TpuQueue } from "./components/gke-jobs/queue";
export type { RayHead, RayWorkers, TpuRayClusterArgs } from "./components/ray/args";
export { TpuRayCluster } from "./components/ray/cluster";
