"""Runs `pulumi-tpu watch` on the VM of a TpuWatcher."""
