"""Keeps the recording partitions of a corpus equal to its planned recordings."""

import dagster as dg

from blink_assets.graph import RAW, CorpusGraph
from blink_assets.instance_api import has_active_backfill

OBSOLETE_METADATA = "obsolete_partitions"


def update_partitions(instance: dg.DagsterInstance, graph: CorpusGraph, keys: list[str]) -> list[str]:
    """Make `keys` the partitions of `graph` in `instance`. Return the obsolete ones that cannot be deleted yet."""
    instance.add_dynamic_partitions(graph.partitions_name, keys)
    obsolete_keys = sorted(set(instance.get_dynamic_partitions(graph.partitions_name)).difference(keys))
    if obsolete_keys and has_active_backfill(instance):  # it would fail if one of its targets disappeared
        return obsolete_keys
    for key in obsolete_keys:
        instance.delete_dynamic_partition(graph.partitions_name, key)
    return []


def delete_obsolete_partitions(instance: dg.DagsterInstance, graph: CorpusGraph) -> None:
    """Delete the partitions of `graph` that the last discovery had to leave in `instance`."""
    event = instance.get_latest_materialization_event(graph.get_key(RAW))
    metadata = event.asset_materialization.metadata if event and event.asset_materialization else {}
    if isinstance(entry := metadata.get(OBSOLETE_METADATA), dg.JsonMetadataValue):
        existing_keys = instance.get_dynamic_partitions(graph.partitions_name)
        update_partitions(instance, graph, [key for key in existing_keys if key not in (entry.data or ())])
