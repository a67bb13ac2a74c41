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

# Capturing a step's output starts processes of its own, and all that matters is in the event log.
compute_logs:
  module: dagster.core.storage.noop_compute_log_manager
  class: NoOpComputeLogManager
