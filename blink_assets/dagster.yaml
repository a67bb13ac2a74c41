nux:
  enabled: false

telemetry:
  enabled: false

# Each run fills every core, so more at once would gain nothing.
concurrency:
  runs:
    max_concurrent_runs: 2

run_coordinator:
  module: dagster.core.run_coordinator
  class: QueuedRunCoordinator
  config:
    dequeue_interval_seconds: 1
    # A launch times out on a busy machine. Queue the run again, so that an unattended build is not lost.
    max_user_code_failure_retries: 30
    # This counts from the launch, whose timeout is 60 s. With more, the late process would fail the queued run.
    user_code_failure_retry_delay: 60

# With this, the late process of a launch that timed out exits instead of reporting a failure.
run_monitoring:
  enabled: true
  start_timeout_seconds: 3600

# Capturing a step's output starts processes of its own, and all that matters is in the event log.
compute_logs:
  module: dagster.core.storage.noop_compute_log_manager
  class: NoOpComputeLogManager
