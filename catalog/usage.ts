/** The service in which libtpu tells of its chips. Source: tpu_metric_service.proto and metrics.py in Google's tpu-info. */
export const USAGE = {
  port: 8431,
  method: "/tpu.monitoring.runtime.RuntimeMetricService/GetRuntimeMetric",
  metrics: {
    dutyPercent: "tpu.runtime.tensorcore.dutycycle.percent",
    usedBytes: "tpu.runtime.hbm.memory.usage.bytes",
    totalBytes: "tpu.runtime.hbm.memory.total.bytes",
  },
} as const;
